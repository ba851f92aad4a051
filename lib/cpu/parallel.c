/* parallel.c: the pool of threads that share out index ranges.
 *
 * The caller works on its own job too, so a job finishes even if no helper is
 * free or none could be started. */
#include "lib/cpu/cpu.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define BUSY_NANOSECONDS 4000
#define SPIN_NANOSECONDS 50000
#define PIECES_PER_THREAD 8

typedef struct job {
    void (*body)(void *context, int64_t begin, int64_t end);
    void *context;
    int64_t count, piece, piece_count;
    _Atomic int64_t next_piece;
    atomic_int helpers;
    struct job *next;
} job;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t posted, left;
    job *jobs;
    atomic_uint postings;
    int threads, sleepers;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .posted = PTHREAD_COND_INITIALIZER,
          .left = PTHREAD_COND_INITIALIZER};

static _Thread_local bool inside_job;

/* A container's quota, in whole cores, or 0. */
static long quota_cores(void)
{
    char line[64] = "", *rest = NULL;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return 0;
    long quota = fgets(line, sizeof line, file) ? strtol(line, &rest, 10) : 0;
    long period = quota > 0 ? strtol(rest, NULL, 10) : 0;
    (void)fclose(file);
    return period > 0 ? weft_divide_up(quota, period) : 0;
}

static atomic_int core_sharers = 1;

void weft_cpu_share_cores(int sharers)
{
    core_sharers = sharers;
}

bool weft_cpu_shares_cores(void)
{
    return core_sharers > 1;
}

static int count_threads(void)
{
    const char *setting = getenv("WEFT_THREADS");
    long wanted = setting ? strtol(setting, NULL, 10) : 0;
    if (wanted > 0)
        return (int)weft_min64(wanted, 1024);
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    long quota = quota_cores();
    int usable = quota > 0 && quota < cores ? (int)quota : cores;
    return usable > core_sharers ? usable / core_sharers : 1;
}

int weft_cpu_thread_count(void)
{
    static atomic_int count;
    if (count == 0)
        count = count_threads();
    return count;
}

static void work_on(job *work)
{
    inside_job = true;
    for (int64_t piece; (piece = work->next_piece++) < work->piece_count;) {
        int64_t begin = piece * work->piece;
        work->body(work->context, begin, begin + weft_min64(work->piece, work->count - begin));
    }
    inside_job = false;
}

static job *find_job(void)
{
    job *work = pool.jobs;
    while (work && work->next_piece >= work->piece_count)
        work = work->next;
    return work;
}

/* One turn of a wait that began at START. False once it is time to sleep. The thread that is
 * awaited may need this very core, so a longer wait offers it. */
static bool spin(int64_t start)
{
    int64_t waited = weft_rt_nanoseconds() - start;
    if (waited < BUSY_NANOSECONDS)
        weft_cpu_relax();
    else
        sched_yield();
    return waited < SPIN_NANOSECONDS;
}

/* Jobs come in bursts, and waking a thread takes longer than many of them. */
static void await_posting(void)
{
    unsigned seen = pool.postings;
    pthread_mutex_unlock(&pool.lock);
    for (int64_t start = weft_rt_nanoseconds(); pool.postings == seen && spin(start);)
        continue;
    for (int tries = 0; pthread_mutex_trylock(&pool.lock) != 0; tries++) {
        if (tries == 1000) {
            pthread_mutex_lock(&pool.lock);
            break;
        }
        weft_cpu_relax();
    }
    pool.sleepers++;
    if (pool.postings == seen)
        pthread_cond_wait(&pool.posted, &pool.lock);
    pool.sleepers--;
}

static void *help(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        job *work = find_job();
        if (!work) {
            await_posting();
            continue;
        }
        work->helpers++;
        pthread_mutex_unlock(&pool.lock);
        work_on(work);
        bool last = --work->helpers == 0;
        pthread_mutex_lock(&pool.lock);
        if (last)
            pthread_cond_broadcast(&pool.left);
    }
    return unused;
}

static void post(job *work, int helpers)
{
    pthread_mutex_lock(&pool.lock);
    while (pool.threads < helpers && weft_rt_thread_start(NULL, 8 * WEFT_MIB, help, NULL))
        pool.threads++;
    work->next = pool.jobs;
    pool.jobs = work;
    pool.postings++;
    int sleepers = pool.sleepers, missing = helpers - (pool.threads - sleepers);
    pthread_mutex_unlock(&pool.lock);
    if (missing >= sleepers)
        pthread_cond_broadcast(&pool.posted);
    else
        for (; missing > 0; missing--)
            pthread_cond_signal(&pool.posted);
}

static void retire(job *work)
{
    for (int64_t start = weft_rt_nanoseconds(); work->helpers > 0 && spin(start);)
        continue;
    pthread_mutex_lock(&pool.lock);
    job **link = &pool.jobs;
    while (*link != work)
        link = &(*link)->next;
    *link = work->next;
    while (work->helpers > 0)
        pthread_cond_wait(&pool.left, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

void weft_parallel_for(int64_t count, int64_t grain,
                       void (*body)(void *context, int64_t begin, int64_t end), void *context)
{
    grain = weft_max64(grain, 1);
    if (count <= grain || inside_job || weft_cpu_thread_count() == 1) {
        if (count > 0)
            body(context, 0, count);
        return;
    }
    int threads = weft_cpu_thread_count();
    int64_t grains = weft_divide_up(count, grain);
    job work = {.body = body, .context = context, .count = count};
    work.piece = weft_divide_up(grains, threads * PIECES_PER_THREAD) * grain;
    work.piece_count = weft_divide_up(count, work.piece);
    post(&work, (int)weft_min64(threads, work.piece_count) - 1);
    work_on(&work);
    retire(&work);
}

void weft_parallel_after_fork(void)
{
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.posted, NULL);
    pthread_cond_init(&pool.left, NULL);
    pool.jobs = NULL;
    pool.threads = pool.sleepers = 0;
}

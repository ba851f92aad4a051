/* collector.c: starting Boehm GC, which the whole process shares. */
#include "src/collector.h"

#include "src/code.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MEBIBYTE ((size_t)1 << 20)
#define LEAST_BUDGET_BYTES (8 * MEBIBYTE)

int weft_exact_kind, weft_builtin_code_kind;
bool weft_owns_collector;
_Atomic size_t weft_outgrown_limit_bytes;
_Atomic uint64_t weft_thread_epoch = 1;
static _Atomic size_t limit_bytes;
static pthread_key_t registration;
/* This thread is registered, and by weft. A host may end its own registrations at any time. */
static _Thread_local bool adopted;

/* These hold no collected pointers, and scanning their data costs up to 100 ms a collection.
 * libgc is not among them: its own data is what keeps its records of threads alive. */
static int GC_CALLBACK may_hold_roots(const char *path, void *start, size_t bytes)
{
    static const char *const prefixes[] = {
        "libcuda",   "libcublas", "libcufft",  "libcusolver", "libcusparse", "libcudnn",
        "libcurand", "libnvrtc",  "libnvidia", "libnvJit",    "libnccl",     "libopenblas",
        "libpocl",   "libLLVM",   "libclang",  "libclblast",  "libOpenCL",   "libtorch",
        "libmpi",    "libopen-",  "libgmp",    "libm.",       "libunistring"};
    (void)start;
    (void)bytes;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < WEFT_COUNT(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return 0;
    return 1;
}

uint64_t weft_heap_thread_epoch(void)
{
    return adopted ? weft_thread_epoch : 0;
}

static void advance_epoch(void)
{
    weft_thread_epoch++;
}

void weft_heap_leave_thread(void)
{
    advance_epoch();
    if (adopted && GC_thread_is_registered())
        GC_unregister_my_thread();
    adopted = false;
}

static void end_thread(void *unused)
{
    (void)unused;
    weft_heap_leave_thread();
}

/* A thread that blocked the collector's signals would make every collection wait for ever. */
static void unblock_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, GC_get_suspend_signal());
    sigaddset(&signals, GC_get_thr_restart_signal());
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

static void adopt_thread(void)
{
    adopted = true;
    pthread_setspecific(registration, &registration);
}

bool weft_heap_choose_signals(int suspend, int restart)
{
    if (GC_is_init_called())
        return false;
    GC_set_suspend_signal(suspend);
    GC_set_thr_restart_signal(restart);
    return true;
}

/* Page faults are most of the time that the first interpreter takes. A heap that starts large
 * enough needs no collection, which would touch every library's data, and the part that is sure to
 * be used is mapped in one call. */
static void prepare_first_heap(void)
{
    enum { PAGE_BYTES = 4096, USED_BYTES = 208 << 10 };
    if (!GC_expand_hp(3 * MEBIBYTE))
        return;
    weft_heap_restore_reserve();
#ifdef MADV_POPULATE_WRITE
    void *first = GC_malloc_atomic(USED_BYTES);
    (void)madvise((void *)((uintptr_t)first & -(uintptr_t)PAGE_BYTES), USED_BYTES,
                  MADV_POPULATE_WRITE);
    GC_free(first);
#endif
}

/* On the process's first stack this spares the collector a reading of /proc/self/maps. */
static void tell_stack_bottom(void)
{
#ifdef __GLIBC__
    extern void *__libc_stack_end;
    if ((uintptr_t)__libc_stack_end - (uintptr_t)__builtin_frame_address(0) < MEBIBYTE)
        GC_set_stackbottom(NULL, &(struct GC_stack_base){.mem_base = __libc_stack_end});
#endif
}

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* What to allocate before the next collection, if that is more than Boehm's own choice, the size of
 * the live data. While memory is cheap it is what takes a few times as long as MARKING_NANOSECONDS.
 */
static size_t budget_bytes(size_t used_bytes, size_t marking_nanoseconds)
{
    enum { BYTES_PER_NANOSECOND = 3 };
    /* What survives is spread over all that was allocated, so a heap that is let grow to its limit
     * has no room left for a large object. */
    size_t limit = limit_bytes ?: SIZE_MAX, room = limit > used_bytes ? limit - used_bytes : 0;
    return least(least(marking_nanoseconds * BYTES_PER_NANOSECOND, room / 4),
                 least(3 * used_bytes, 256 * MEBIBYTE));
}

/* Runs with the collector's lock held. It reads processor time, so that a busy machine does not
 * pass for a large heap. */
static void GC_CALLBACK pace_collections(GC_EventType event)
{
    static size_t start_nanoseconds;
    if (event != GC_EVENT_START && event != GC_EVENT_END)
        return;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    size_t nanoseconds = (size_t)now.tv_sec * 1000000000 + (size_t)now.tv_nsec;
    if (event == GC_EVENT_START) {
        start_nanoseconds = nanoseconds;
        return;
    }
    size_t bytes =
        budget_bytes(GC_get_heap_size() - GC_get_free_bytes(), nanoseconds - start_nanoseconds);
    GC_set_min_bytes_allocd(bytes > LEAST_BUDGET_BYTES ? bytes : LEAST_BUDGET_BYTES);
}

static void initialise_collector(void)
{
    GC_set_all_interior_pointers(1);
    GC_set_handle_fork(1);
    GC_set_markers_count(1);
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_register_has_static_roots_callback(may_hold_roots);
    GC_set_dont_precollect(1);
    GC_set_min_bytes_allocd(LEAST_BUDGET_BYTES);
    GC_set_free_space_divisor(2);
    unblock_signals();
    tell_stack_bottom();
    GC_INIT();
    GC_set_on_collection_event(pace_collections);
    weft_owns_collector = !GC_is_incremental_mode();
    adopt_thread();
    prepare_first_heap();
    size_t quarter_of_memory = (size_t)sysconf(_SC_PHYS_PAGES) / 4 * (size_t)sysconf(_SC_PAGESIZE);
    weft_heap_set_limit(quarter_of_memory < 2048 * MEBIBYTE ? quarter_of_memory : 2048 * MEBIBYTE);
}

static void start_once(void)
{
    pthread_key_create(&registration, end_thread);
    pthread_atfork(NULL, NULL, advance_epoch);
    if (!GC_is_init_called())
        initialise_collector();
    GC_allow_register_threads();
    weft_exact_kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
    weft_builtin_code_kind = (int)GC_new_kind(
        GC_new_free_list(), offsetof(weft_code, instructions) | GC_DS_LENGTH, 0, 1);
}

bool weft_heap_start(void)
{
    if (WEFT_LIKELY(adopted))
        return true;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    /* Tagged values, frames and return addresses all point inside their objects. */
    if (!GC_get_all_interior_pointers())
        return false;
    if (GC_thread_is_registered())
        return true;
    unblock_signals();
    struct GC_stack_base stack;
    if (GC_get_stack_base(&stack) != GC_SUCCESS || GC_register_my_thread(&stack) != GC_SUCCESS)
        return false;
    adopt_thread();
    return true;
}

void weft_heap_set_limit(size_t bytes)
{
    GC_set_max_heap_size(bytes);
    limit_bytes = bytes;
    /* With less than this, an interpreter could not even report that it has run out. */
    size_t kept = bytes < 8 * MEBIBYTE ? 8 * MEBIBYTE : bytes;
    GC_word heap = 0, unmapped = 0;
    GC_get_heap_usage_safe(&heap, NULL, &unmapped, NULL, NULL);
    weft_outgrown_limit_bytes = bytes && heap + unmapped > kept ? kept : 0;
}

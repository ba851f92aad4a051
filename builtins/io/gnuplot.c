/* gnuplot.c: running gnuplot on a script, for (weft plot).
 *
 * The script, its numbers and the picture pass through files in memory, so gnuplot is given no
 * path of the user's. */
#include "lib/process.h"
#include "src/primitive.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DATA_FILENO = 3,
    STREAMS = 4,
    LIFELINE = STREAMS,
    FILES = STREAMS + 2,
    POLL_MICROSECONDS = 1000
};

typedef struct child {
    pid_t id;         /* 0 unless it is running */
    int files[FILES]; /* the streams, and the two ends of a pipe */
} child;

static void destroy_child(void *data)
{
    child *process = data;
    if (process->id && kill(process->id, SIGKILL) == 0)
        (void)waitpid(process->id, NULL, 0);
    for (int i = 0; i < FILES; i++)
        if (process->files[i] >= 0)
            (void)close(process->files[i]);
    free(process);
}

static const weft_foreign_class child_class = {.name = "process", .destroy = destroy_child};

static bool fill(int file, const char *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        ssize_t part = pwrite(file, bytes + done, count - done, (off_t)done);
        if (part < 0)
            return false;
        done += (size_t)part;
    }
    return true;
}

/* However this process ends, its end of the pipe closes, and the kernel then sends SIGIO to the
 * child's group, which dies of it. */
static void end_with_parent(const child *process)
{
    (void)fcntl(process->files[LIFELINE], F_SETOWN, -process->id);
    (void)fcntl(process->files[LIFELINE], F_SETFL, O_ASYNC);
}

/* Give an errno value. */
static int start(child *process, const char *script, const void *data, size_t data_bytes)
{
    for (int i = 0; i < STREAMS; i++)
        if ((process->files[i] = memfd_create("gnuplot", MFD_CLOEXEC)) < 0)
            return errno;
    if (pipe2(process->files + LIFELINE, O_CLOEXEC) != 0 ||
        !fill(process->files[STDIN_FILENO], script, strlen(script)) ||
        !fill(process->files[DATA_FILENO], data, data_bytes))
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i <= LIFELINE; i++)
        posix_spawn_file_actions_adddup2(&actions, process->files[i], i);
    char *words[] = {"gnuplot", "--default-settings", NULL};
    pid_t id;
    int error = weft_rt_spawn(words, &actions, &id);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return error;
    process->id = id;
    end_with_parent(process);
    return 0;
}

/* Where a host has its children reaped for it, the output alone shows success. */
static bool wait_for_success(weft_vm *vm, child *process)
{
    int status = 0;
    while (waitpid(process->id, &status, WNOHANG) == 0) {
        weft_vm_poll(vm);
        (void)usleep(POLL_MICROSECONDS);
    }
    process->id = 0;
    return status == 0 && lseek(process->files[STDOUT_FILENO], 0, SEEK_END) > 0;
}

static weft_value content(weft_vm *vm, int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    weft_value bytes = weft_numeric_vector_new(vm, WEFT_BYTEVECTOR, (size_t)size);
    if (pread(file, weft_bytes(bytes), (size_t)size, 0) != size)
        WEFT_RAISE(vm, "cannot read what gnuplot wrote");
    return bytes;
}

WEFT_PRIMITIVE(
    run_gnuplot, "%run-gnuplot", "script numbers", 2, 2,
    "Run gnuplot on the string SCRIPT, with the f64vector NUMBERS as /dev/fd/3. Return whether it\n"
    "succeeded, and a bytevector of its output or else of its messages.")
{
    weft_require(vm, WEFT_RIGHT_PROCESS);
    weft_require(vm, WEFT_RIGHT_FILES);
    const char *script = weft_arg_text(vm, argv, 0);
    weft_value numbers = weft_arg_object(vm, argv, 1, WEFT_F64VECTOR, "an f64vector");
    weft_value handle = weft_foreign_new(vm, &child_class, 0);
    child *process = malloc(sizeof *process);
    if (!process)
        weft_raise_with(vm, "memory", NULL, "out of memory", 0, NULL);
    *process = (child){.files = {[0 ... FILES - 1] = -1}};
    weft_foreign_attach(vm, handle, process, 0);
    int error = start(process, script, weft_bytes(numbers), weft_length(numbers) * sizeof(double));
    if (error)
        WEFT_RAISE_HINT(
            vm, "install gnuplot (on Debian and Ubuntu, gnuplot-nox) and put it on the PATH",
            weft_format(vm, "cannot run gnuplot: %s", strerror(error)));
    bool succeeded = wait_for_success(vm, process);
    weft_value bytes = content(vm, process->files[succeeded ? STDOUT_FILENO : STDERR_FILENO]);
    weft_foreign_release(vm, handle);
    return weft_values(vm, WEFT_VALUES_OF(weft_boolean(succeeded), bytes));
}

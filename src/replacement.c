/* replacement.c: replacing a file all at once, or not at all.
 *
 * Where the file system allows, the new file has no name until the commit, so that a killed process
 * leaves nothing behind. */
#include "src/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* The length of PATH up to and including its last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path + 1) : 0;
}

/* Unlike realpath, this also follows a link whose file does not exist yet. */
static char *follow_links(const char *path)
{
    char *current = strdup(path);
    for (int links = 0; current && links < MOST_LINKS; links++) {
        char content[PATH_MAX];
        ssize_t length = readlink(current, content, sizeof content);
        if (length <= 0)
            break;
        char *next;
        int kept = content[0] == '/' ? 0 : folder_length(current);
        if (asprintf(&next, "%.*s%.*s", kept, current, (int)length, content) < 0)
            next = NULL;
        free(current);
        current = next;
    }
    return current;
}

static bool may_name_descriptor(const char *path)
{
    return strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0;
}

/* The standard descriptor, if any, that already writes to the file of STATUS through PATH. */
static int standard_descriptor(const char *path, const struct stat *status)
{
    if (!may_name_descriptor(path))
        return -1;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat other;
        if (fstat(descriptor, &other) == 0 && other.st_dev == status->st_dev &&
            other.st_ino == status->st_ino)
            return descriptor;
    }
    return -1;
}

/* Create the temporary file, or give the open, nameless one a name. */
static int name_temporary(weft_replacement *replacement)
{
    static atomic_uint counter;
    char nameless[32];
    (void)snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", replacement->descriptor);
    for (;;) {
        char *name;
        if (asprintf(&name, "%.*s.weft-%ld-%u.tmp", folder_length(replacement->target),
                     replacement->target, (long)getpid(), counter++) < 0)
            return ENOMEM;
        int result;
        if (replacement->descriptor >= 0) {
            result = linkat(AT_FDCWD, nameless, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
        } else {
            result = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
            replacement->descriptor = result;
        }
        if (result >= 0) {
            replacement->temporary = name;
            return 0;
        }
        int error = errno;
        free(name);
        if (error != EEXIST)
            return error;
    }
}

static int open_folder(const char *path, int flags)
{
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    return open(folder, flags | O_CLOEXEC, 0666);
}

static int open_temporary(weft_replacement *replacement, const char *path)
{
    replacement->target = follow_links(path);
    if (!replacement->target)
        return ENOMEM;
    if (access("/proc/self/fd", X_OK) == 0)
        replacement->descriptor = open_folder(replacement->target, O_TMPFILE | O_RDWR);
    return replacement->descriptor >= 0 ? 0 : name_temporary(replacement);
}

int weft_replacement_open(weft_replacement *replacement, const char *path)
{
    *replacement = (weft_replacement){.descriptor = -1};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return errno;
    int standard = exists ? standard_descriptor(path, &old) : -1;
    /* A file that only a descriptor holds has no name that another could take. */
    bool nameless = exists && old.st_nlink == 0 && may_name_descriptor(path);
    if (standard >= 0 || nameless || (exists && !S_ISREG(old.st_mode))) {
        replacement->descriptor = standard >= 0 ? fcntl(standard, F_DUPFD_CLOEXEC, 0)
                                                : open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        return replacement->descriptor < 0 ? errno : 0;
    }
    /* Renaming would get round a file's write protection. */
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return errno;
    int error = open_temporary(replacement, path);
    if (error) {
        weft_replacement_abort(replacement);
    } else if (exists) {
        /* Only a privileged user can keep another's ownership, and some disks have no modes. */
        if (fchown(replacement->descriptor, old.st_uid, old.st_gid) != 0)
            (void)!fchown(replacement->descriptor, (uid_t)-1, old.st_gid);
        (void)fchmod(replacement->descriptor, old.st_mode & 0777);
    }
    return error;
}

static int put_in_place(weft_replacement *replacement, bool durable)
{
    if (replacement->target) {
        if (durable && fsync(replacement->descriptor) != 0)
            return errno;
        int error = replacement->temporary ? 0 : name_temporary(replacement);
        if (error)
            return error;
    }
    int descriptor = replacement->descriptor;
    replacement->descriptor = -1;
    /* A network disk may say only now that it is full. */
    if (close(descriptor) != 0 && errno != EINTR)
        return errno;
    if (!replacement->target)
        return 0;
    if (rename(replacement->temporary, replacement->target) != 0)
        return errno;
    free(replacement->temporary);
    replacement->temporary = NULL;
    int folder = durable ? open_folder(replacement->target, O_RDONLY) : -1;
    if (folder >= 0) {
        (void)fsync(folder);
        (void)close(folder);
    }
    return 0;
}

int weft_replacement_commit(weft_replacement *replacement, bool durable)
{
    int error = put_in_place(replacement, durable);
    weft_replacement_abort(replacement);
    return error;
}

void weft_replacement_abort(weft_replacement *replacement)
{
    if (replacement->descriptor >= 0)
        (void)close(replacement->descriptor);
    if (replacement->temporary)
        (void)unlink(replacement->temporary);
    free(replacement->temporary);
    free(replacement->target);
    *replacement = (weft_replacement){.descriptor = -1};
}

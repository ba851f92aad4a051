/* plugin.c: finding and loading plugins and the libraries that they wrap. */
#include "lib/cpu/cpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool weft_file_find(const char *folders, const char *suffix, const char *name, char *path)
{
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        if (length > 0 &&
            snprintf(path, PATH_MAX, "%.*s/%s%s", (int)length, folders, suffix, name) < PATH_MAX &&
            access(path, R_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

static bool library_find(const char *name, char *path)
{
    return weft_file_find(getenv("LD_LIBRARY_PATH"), "", name, path) ||
           weft_file_find(getenv("CUDA_HOME"), "lib64/", name, path) ||
           weft_file_find(getenv("CUDA_PATH"), "lib64/", name, path) ||
           weft_file_find("/usr/local/cuda/lib64:/opt/cuda/lib64:/usr/local/nvidia/lib64:"
                          "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu",
                          "", name, path);
}

typedef struct library_request {
    const char *const *names;
    void *library;
} library_request;

static weft_rt_status open_first_library(void *context)
{
    library_request *request = context;
    for (const char *const *name = request->names; *name; name++) {
        char path[PATH_MAX];
        request->library = dlopen(*name, RTLD_LAZY | RTLD_LOCAL);
        if (!request->library && library_find(*name, path))
            request->library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        if (request->library)
            return WEFT_RT_OK;
        if (name == request->names)
            weft_rt_fail(WEFT_RT_UNAVAILABLE, "cannot load %s", dlerror());
    }
    return WEFT_RT_UNAVAILABLE;
}

weft_rt_status weft_library_open(const char *const *names, void **library)
{
    library_request request = {names, NULL};
    WEFT_RT_TRY(weft_rt_guarded(open_first_library, &request));
    /* The newest handler runs first, and the library's own may end threads that
     * work in flight needs, as OpenBLAS's does. */
    pthread_atfork(weft_finish_before_fork, NULL, NULL);
    *library = request.library;
    return WEFT_RT_OK;
}

static const weft_services services = {
    .version = WEFT_PLUGIN_VERSION,
    .fail = weft_rt_fail,
    .library_open = weft_library_open,
    .library_find = library_find,
    .blas_library = weft_cpu_blas_library,
    .blas_count_call = weft_cpu_blas_count_call,
    .guarded = weft_rt_guarded,
    .error = weft_rt_error,
    .parallel_for = weft_parallel_for,
    .dtype_size = weft_dtype_size,
};

typedef struct plugin {
    const char *name;
    const void *table;
    struct plugin *next;
} plugin;

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static plugin *_Atomic plugins;
static const char *_Atomic host_directory;

weft_rt_status weft_plugin_set_directory(const char *directory)
{
    const char *copy = directory ? weft_rt_intern(directory) : NULL;
    if (directory && !copy)
        return weft_rt_no_host_memory();
    host_directory = copy;
    return WEFT_RT_OK;
}

/* The folder of the executable or shared library that holds this code. */
static bool own_folder(char *folder)
{
    Dl_info info;
    struct link_map *map = NULL;
    bool in_library = dladdr1(&services, &info, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name;
    /* The loader remembers where a library was, even if its name is relative
     * and the process has changed directory since. */
    if (in_library && *map->l_name != '/')
        return dlinfo(map, RTLD_DI_ORIGIN, folder) == 0;
    if (!realpath(in_library ? map->l_name : "/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = 0;
    return true;
}

static bool plugin_find(const char *name, char *path)
{
    char file[NAME_MAX], folder[PATH_MAX];
    (void)snprintf(file, sizeof file, "%s.so", name);
    if (weft_file_find(host_directory, "", file, path) ||
        weft_file_find(getenv("WEFT_PLUGIN_PATH"), "", file, path))
        return true;
    return own_folder(folder) && (weft_file_find(folder, "plugins/", file, path) ||
                                  weft_file_find(folder, "weft/plugins/", file, path) ||
                                  weft_file_find(folder, "../lib/weft/plugins/", file, path));
}

typedef struct plugin_request {
    char path[PATH_MAX];
    const void *table;
} plugin_request;

static weft_rt_status open_plugin(void *context)
{
    plugin_request *request = context;
    void *library = dlopen(request->path, RTLD_NOW | RTLD_LOCAL);
    __typeof__(weft_plugin_open) *open = library ? dlsym(library, "weft_plugin_open") : NULL;
    if (!open)
        return weft_rt_fail(WEFT_RT_UNAVAILABLE, "cannot load a plugin: %s", dlerror());
    return open(&services, &request->table);
}

static bool is_loaded(const char *name, const void **table)
{
    for (const plugin *entry = plugins; entry; entry = entry->next) {
        if (strcmp(entry->name, name) == 0) {
            *table = entry->table;
            return true;
        }
    }
    return false;
}

static weft_rt_status load(const char *name, const void **table)
{
    plugin_request request = {0};
    if (strchr(name, '/') || !plugin_find(name, request.path))
        return weft_rt_fail(WEFT_RT_UNAVAILABLE,
                            "the %s plugin is not installed; build weft where its toolkit is "
                            "present, or set WEFT_PLUGIN_PATH",
                            name);
    WEFT_RT_TRY(weft_rt_guarded(open_plugin, &request));
    const char *copy = weft_rt_intern(name);
    plugin *entry = copy ? malloc(sizeof *entry) : NULL;
    if (!entry)
        return weft_rt_no_host_memory();
    *entry = (plugin){copy, request.table, plugins};
    plugins = entry;
    *table = request.table;
    return WEFT_RT_OK;
}

weft_rt_status weft_plugin_load(const char *name, const void **table)
{
    if (is_loaded(name, table))
        return WEFT_RT_OK;
    pthread_mutex_lock(&loading);
    weft_rt_status status = is_loaded(name, table) ? WEFT_RT_OK : load(name, table);
    pthread_mutex_unlock(&loading);
    return status;
}

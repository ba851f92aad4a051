/* plugin.c: zip archives on open files, through libzip. */
#include "lib/backend.h"
#include "lib/zip/zip.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

static const weft_services *runtime;

struct weft_zip {
    zip_t *archive;
    zip_file_t *member;
};

static weft_rt_status fail(zip_error_t *error)
{
    return runtime->fail(WEFT_RT_BAD_ARGUMENT, "%s", zip_error_strerror(error));
}

static weft_rt_status fail_with_code(int code)
{
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    weft_rt_status status = fail(&error);
    zip_error_fini(&error);
    return status;
}

static weft_rt_status open_archive(int descriptor, weft_zip **archive, int64_t *count)
{
    weft_zip *zip = calloc(1, sizeof *zip);
    if (!zip)
        return fail_with_code(ZIP_ER_MEMORY);
    int code = ZIP_ER_OPEN;
    int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    zip->archive = own < 0 ? NULL : zip_fdopen(own, 0, &code);
    if (!zip->archive) {
        weft_rt_status status = fail_with_code(code);
        if (own >= 0)
            close(own);
        free(zip);
        return status;
    }
    *archive = zip;
    *count = zip_get_num_entries(zip->archive, 0);
    return WEFT_RT_OK;
}

static void close_archive(weft_zip *zip)
{
    if (zip->member)
        zip_fclose(zip->member);
    zip_discard(zip->archive);
    free(zip);
}

static weft_rt_status describe(weft_zip *zip, int64_t index, const char **name, uint64_t *bytes)
{
    zip_stat_t status;
    if (zip_stat_index(zip->archive, (zip_uint64_t)index, 0, &status) != 0)
        return fail(zip_get_error(zip->archive));
    *name = status.name;
    *bytes = status.size;
    return WEFT_RT_OK;
}

static weft_rt_status select_member(weft_zip *zip, int64_t index)
{
    if (zip->member)
        zip_fclose(zip->member);
    zip->member = zip_fopen_index(zip->archive, (zip_uint64_t)index, 0);
    return zip->member ? WEFT_RT_OK : fail(zip_get_error(zip->archive));
}

static weft_rt_status read_member(weft_zip *zip, void *to, size_t bytes, size_t *got)
{
    for (*got = 0; *got < bytes;) {
        zip_int64_t part = zip_fread(zip->member, (char *)to + *got, bytes - *got);
        if (part < 0)
            return fail(zip_file_get_error(zip->member));
        if (part == 0)
            break;
        *got += (size_t)part;
    }
    return WEFT_RT_OK;
}

/* libzip writes to a "source", 8 KiB at a time. This one is a file that starts out empty. */
typedef struct output {
    FILE *file;
    zip_error_t error;
} output;

static zip_int64_t checked(output *out, zip_int64_t result)
{
    if (result < 0)
        zip_error_set(&out->error, ZIP_ER_WRITE, errno);
    return result;
}

static zip_int64_t serve_output(void *context, void *data, zip_uint64_t bytes,
                                zip_source_cmd_t command)
{
    output *out = context;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&out->error, data, bytes);
    case ZIP_SOURCE_WRITE:
        return checked(out, fwrite(data, 1, bytes, out->file) == bytes ? (zip_int64_t)bytes : -1);
    case ZIP_SOURCE_TELL_WRITE: return checked(out, ftello(out->file));
    case ZIP_SOURCE_SEEK_WRITE: return checked(out, fseeko(out->file, seek->offset, seek->whence));
    case ZIP_SOURCE_COMMIT_WRITE: return checked(out, fflush(out->file));
    case ZIP_SOURCE_STAT:
        /* How a source says that there is no archive yet. */
        zip_error_set(&out->error, ZIP_ER_READ, ENOENT);
        return -1;
    default: return 0;
    }
}

static bool add_member(zip_t *archive, const weft_zip_member *member, bool compress)
{
    enum { ZLIB_DEFAULT_LEVEL = 6 };
    const zip_buffer_fragment_t parts[] = {{(zip_uint8_t *)member->head, member->head_bytes},
                                           {(zip_uint8_t *)member->body, member->body_bytes}};
    zip_source_t *source =
        zip_source_buffer_fragment(archive, parts, member->body_bytes ? 2 : 1, 0);
    zip_int64_t index = source ? zip_file_add(archive, member->name, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    return zip_set_file_compression(archive, (zip_uint64_t)index,
                                    compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                    ZLIB_DEFAULT_LEVEL) == 0;
}

static weft_rt_status write_members(FILE *file, const weft_zip_member *members, size_t count,
                                    bool compress)
{
    output out = {.file = file};
    zip_error_init(&out.error);
    zip_source_t *source = zip_source_function_create(serve_output, &out, &out.error);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_CREATE, &out.error) : NULL;
    weft_rt_status status = WEFT_RT_OK;
    if (!archive) {
        status = fail(&out.error);
        zip_source_free(source);
    } else {
        size_t added = 0;
        while (added < count && add_member(archive, &members[added], compress))
            added++;
        if (added < count || zip_close(archive) != 0) {
            status = fail(zip_get_error(archive));
            zip_discard(archive);
        }
    }
    zip_error_fini(&out.error);
    return status;
}

static weft_rt_status write_archive(int descriptor, const weft_zip_member *members, size_t count,
                                    bool compress)
{
    enum { BUFFER_BYTES = 512 << 10 };
    int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *file = own < 0 ? NULL : fdopen(own, "w");
    if (!file) {
        weft_rt_status status = fail_with_code(ZIP_ER_OPEN);
        if (own >= 0)
            close(own);
        return status;
    }
    char *buffer = malloc(BUFFER_BYTES);
    (void)setvbuf(file, buffer, _IOFBF, BUFFER_BYTES);
    weft_rt_status status = write_members(file, members, count, compress);
    if (fclose(file) != 0 && status == WEFT_RT_OK)
        status = fail_with_code(ZIP_ER_WRITE);
    free(buffer);
    return status;
}

weft_rt_status weft_plugin_open(const weft_services *services, const void **table)
{
    static const weft_zip_table functions = {.open = open_archive,
                                             .close = close_archive,
                                             .describe = describe,
                                             .select = select_member,
                                             .read = read_member,
                                             .write = write_archive};
    if (services->version != WEFT_PLUGIN_VERSION)
        return services->fail(WEFT_RT_UNAVAILABLE,
                              "the zip plugin is from another version of weft");
    runtime = services;
    *table = &functions;
    return WEFT_RT_OK;
}

/* archive.c: .npz files, which are zip archives of .npy files. */
#include "builtins/npy/npy.h"
#include "lib/zip/zip.h"
#include "src/port.h"
#include "src/text.h"

#define SUFFIX ".npy"

typedef struct archive {
    const weft_zip_table *table;
    weft_zip *zip;
} archive;

static const weft_zip_table *zip_table(weft_vm *vm)
{
    const void *table = NULL;
    if (weft_plugin_load("zip", &table) != WEFT_RT_OK)
        WEFT_RAISE_HINT(vm, ".npz files need libzip: install libzip-dev and build weft again",
                        weft_format(vm, "%s", weft_rt_error()));
    return table;
}

static void close_zip(void *zip)
{
    const void *table = NULL;
    if (weft_plugin_load("zip", &table) == WEFT_RT_OK)
        ((const weft_zip_table *)table)->close(zip);
}

static const weft_foreign_class archive_class = {.name = "npz-archive", .destroy = close_zip};

static void check(weft_vm *vm, weft_rt_status status, const char *problem, weft_value name)
{
    if (status != WEFT_RT_OK)
        weft_raise_with(vm, "file", NULL, weft_format(vm, "%s (%s)", problem, weft_rt_error()), 1,
                        &name);
}

static size_t read_member(weft_vm *vm, weft_npy *npy, void *to, size_t bytes, uint64_t offset)
{
    (void)offset; /* a whole array is read in order */
    const archive *in = npy->source;
    size_t got = 0;
    check(vm, in->table->read(in->zip, to, bytes, &got), "the member is damaged", npy->name);
    return got;
}

static weft_value read_array(weft_vm *vm, archive *in, int64_t index, weft_npy *npy)
{
    check(vm, in->table->select(in->zip, index), "cannot read the member", npy->name);
    weft_npy_read_header(vm, npy);
    weft_value array = weft_npy_read_all(vm, npy);
    /* The checksum is verified at the end. */
    char rest[4096];
    while (read_member(vm, npy, rest, sizeof rest, 0) > 0)
        weft_vm_poll(vm);
    return array;
}

/* The name of the array in the member called NAME, or NULL if it holds none. */
static const char *array_name(weft_vm *vm, const char *name)
{
    size_t length = strlen(name), suffix = strlen(SUFFIX);
    /* macOS adds a folder of resource forks to the archives that it makes. */
    if (length < suffix || strcmp(name + length - suffix, SUFFIX) != 0 || strstr(name, "__MACOSX/"))
        return NULL;
    return weft_format(vm, "%.*s", (int)(length - suffix), name);
}

static const char *key_text(weft_vm *vm, weft_value key)
{
    if (weft_has_type(key, WEFT_SYMBOL) && strlen(weft_symbol_name(key)) == weft_length(key))
        return weft_symbol_name(key);
    if (!weft_has_type(key, WEFT_STRING))
        WEFT_RAISE(vm, "an array's name must be a symbol or a string", key);
    return weft_arg_text(vm, &key, 0);
}

WEFT_PRIMITIVE(
    read_npz, "read-npz", "path [name]", 1, 2,
    "Return the arrays in the NumPy archive at PATH as an association list from symbols\n"
    "to host arrays, or only the array called NAME.")
{
    const char *path = weft_arg_path(vm, argv, 0);
    const char *wanted = argc > 1 ? key_text(vm, argv[1]) : NULL;
    archive in = {.table = zip_table(vm)};
    weft_value handle = weft_foreign_new(vm, &archive_class, 0);
    weft_port *port = weft_port_open_file(vm, path, WEFT_PORT_INPUT | WEFT_PORT_BINARY);
    int64_t count = 0;
    check(vm, in.table->open(weft_port_descriptor(port), &in.zip, &count), "not a whole .npz file",
          argv[0]);
    /* The weight keeps failed reads from using up the descriptors before a collection. */
    weft_foreign_attach(vm, handle, in.zip, 1 << 20);
    weft_port_close(vm, port);

    weft_list_builder found = {WEFT_NIL, WEFT_NIL}, names = {WEFT_NIL, WEFT_NIL};
    for (int64_t index = 0; index < count; index++) {
        const char *member = NULL;
        weft_npy npy = {.read = read_member, .source = &in};
        check(vm, in.table->describe(in.zip, index, &member, &npy.size), "cannot read", argv[0]);
        const char *name = array_name(vm, member);
        if (!name)
            continue;
        weft_value key = weft_intern_bytes(vm, name, strlen(name), true);
        weft_list_append(vm, &names, key);
        if (wanted && strcmp(name, wanted) != 0)
            continue;
        npy.name = weft_string_from_c(vm, weft_format(vm, "%s:%s", path, member));
        weft_list_append(vm, &found, weft_cons(vm, key, read_array(vm, &in, index, &npy)));
    }
    weft_foreign_release(vm, handle);
    if (count > 0 && names.head == WEFT_NIL)
        weft_raise_with(vm, "file", NULL, "the archive holds no .npy files", 1, argv);
    if (wanted && found.head == WEFT_NIL)
        WEFT_RAISE(vm, "the archive has no array of that name", argv[1], names.head);
    return wanted ? weft_cdr(weft_car(found.head)) : found.head;
}

/* *KEPT gets the host array that holds the member's body. */
static weft_zip_member make_member(weft_vm *vm, weft_value entry, weft_value *kept)
{
    if (!weft_is_pair(entry) || !weft_is_array(weft_cdr(entry)))
        WEFT_RAISE_HINT(vm, "write `((x . ,x) (y . ,y))", "not a pair of a name and an array",
                        entry);
    const char *name = weft_format(vm, "%s" SUFFIX, key_text(vm, weft_car(entry)));
    /* libzip would cut the length to the 16 bits that the format has. */
    if (strlen(name) > UINT16_MAX || !array_name(vm, name))
        WEFT_RAISE_HINT(vm, "a name has at most 65531 bytes, and no __MACOSX/ in it",
                        "an array of this name could not be read back", weft_car(entry));
    *kept = weft_array_contiguous(vm, weft_cdr(entry), weft_device_cpu());
    const weft_view *view = weft_array_view(vm, *kept);
    char *header = weft_allocate_bytes(vm, WEFT_NPY_HEADER_CAPACITY);
    return (weft_zip_member){.name = name,
                             .head = header,
                             .head_bytes = weft_npy_format_header(view, header),
                             .body = weft_host_data(vm, view, WEFT_READ),
                             .body_bytes = weft_view_bytes(view)};
}

WEFT_PRIMITIVE(
    write_npz, "write-npz", "arrays path ['compress #t]", 2, WEFT_MANY,
    "Write ARRAYS, an association list from names to arrays, as a NumPy archive. PATH is\n"
    "replaced all at once, and stays as it was if writing fails.")
{
    size_t count = weft_arg_list(vm, argv, 0);
    const char *path = weft_arg_path(vm, argv, 1);
    weft_value compress = WEFT_UNBOUND;
    weft_arg_options(vm, argc, argv, 2, (const char *const[]){"compress", NULL}, &compress);
    if (count == 0)
        WEFT_RAISE(vm, "there are no arrays to write", argv[0]);
    const weft_zip_table *table = zip_table(vm);

    weft_zip_member *members = weft_allocate(vm, count * sizeof *members);
    weft_value kept = weft_vector_new(vm, count, WEFT_FALSE), rest = argv[0];
    for (size_t i = 0; i < count; i++, rest = weft_cdr(rest))
        members[i] = make_member(vm, weft_car(rest), &weft_items(kept)[i]);
    weft_port *port = weft_port_open_replacement(vm, path, WEFT_PORT_BINARY);
    weft_rt_status status = table->write(weft_port_descriptor(port), members, count,
                                         compress != WEFT_UNBOUND && compress != WEFT_FALSE);
    WEFT_KEEP(kept);
    if (status != WEFT_RT_OK)
        weft_port_close(vm, port);
    check(vm, status, "cannot write the archive", argv[1]);
    weft_port_commit(vm, port, false);
    return WEFT_VOID;
}

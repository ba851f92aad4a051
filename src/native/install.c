/* install.c: where machine code lives, and when it is discarded.
 *
 * Code is packed into mapped chunks, which are never writable and executable at once. A chunk is
 * unmapped when the last procedure in it has been collected. */
#include "src/native/native.h"
#include "src/weak.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK_BYTES = 128 << 10, ALIGNMENT = 32, DEFAULT_HEAT = 200, COMPILATION_LIMIT = 16 };

/* At the start of its own mapping. */
typedef struct chunk {
    size_t bytes;
} chunk;

typedef struct weft_native {
    weft_value chunk; /* the handle of the one being filled */
    size_t used_bytes;
} native;

int32_t weft_native_heat(void)
{
    const char *setting = getenv("WEFT_NATIVE_HEAT");
    return setting && *setting ? (int32_t)(strtoul(setting, NULL, 10) & INT32_MAX) : DEFAULT_HEAT;
}

static void unmap_chunk(void *data)
{
    munmap(data, ((chunk *)data)->bytes);
}

static const weft_foreign_class chunk_class = {.name = "machine code", .destroy = unmap_chunk};

/* Memory for COUNT more bytes; NULL when the system refuses. */
static chunk *chunk_with_room(weft_vm *vm, native *state, size_t count)
{
    chunk *current = state->chunk ? WEFT_AS(weft_foreign, state->chunk)->data : NULL;
    if (current && state->used_bytes + count <= current->bytes)
        return current;
    weft_value handle = weft_foreign_new(vm, &chunk_class, 0);
    size_t bytes = (count + ALIGNMENT + CHUNK_BYTES - 1) / CHUNK_BYTES * CHUNK_BYTES;
    current = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (current == MAP_FAILED)
        return NULL;
    current->bytes = bytes;
    weft_foreign_attach(vm, handle, current, bytes);
    state->chunk = handle;
    state->used_bytes = ALIGNMENT;
    return current;
}

/* Only the pages that these bytes touch, since each page costs. */
static bool protect(uint8_t *start, size_t count, int access)
{
    size_t before = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    return mprotect(start - before, before + count, access) == 0;
}

/* Let the cells among KEPT know that CODE depends on them. */
static bool tell_cells(weft_vm *vm, weft_code *code, weft_value kept)
{
    weft_weak *link = NULL;
    for (; kept != WEFT_NIL; kept = weft_cdr(kept)) {
        if (!weft_has_type(weft_car(kept), WEFT_CELL))
            continue;
        if (!link && !(link = weft_weak_new(vm, code)))
            return false;
        weft_weak_list_add(vm, &WEFT_AS(weft_cell, weft_car(kept))->dependents, link);
    }
    return true;
}

const uint8_t *weft_native_install(weft_vm *vm, weft_code *code, const uint8_t *bytes, size_t count,
                                   weft_value kept)
{
    native *state = vm->native ?: (vm->native = weft_allocate(vm, sizeof *state));
    if (!tell_cells(vm, code, kept))
        return NULL;
    /* Earlier versions stay: one may be waiting for a primitive to return. */
    kept = weft_cons(vm, WEFT_FALSE, kept);
    code->machine_code = weft_cons(vm, kept, code->machine_code);
    chunk *memory = chunk_with_room(vm, state, count);
    if (!memory)
        return NULL;
    weft_car(kept) = state->chunk;
    uint8_t *start = (uint8_t *)memory + state->used_bytes;
    if (!protect(start, count, PROT_READ | PROT_WRITE))
        return NULL;
    memcpy(start, bytes, count);
    state->used_bytes += (count + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    code->compilations++;
    return protect(start, count, PROT_READ | PROT_EXEC) ? start : NULL;
}

static void discard(weft_code *code)
{
    code->entry = weft_enter_interpreter;
    for (size_t i = 0; i < weft_code_length(code); i++) {
        weft_instruction *instruction = &code->instructions[i];
        if (instruction->operation == WEFT_OP_CALL)
            instruction->k = (uintptr_t)weft_return_to_interpreter;
        else if (instruction->operation == WEFT_OP_LOOP)
            instruction->k = 0;
    }
    code->exits = 0;
    code->heat = 16 << code->compilations;
}

void weft_native_note_exit(weft_code *code)
{
    if (++code->exits > 8U << code->compilations && code->compilations < COMPILATION_LIMIT)
        discard(code);
}

void weft_native_forget(weft_cell *cell)
{
    for (size_t i = 0; cell->dependents && i < cell->dependents->count; i++) {
        weft_code *code = weft_weak_get(cell->dependents->items[i]);
        if (code && code->entry != weft_enter_interpreter) {
            code->compilations = 0;
            discard(code);
        }
    }
    cell->dependents = NULL;
}

/* symbol.c: an interpreter's table of symbols.
 *
 * Symbols from source text stay for good. Those that a program makes are held weakly, so making
 * them in a loop does not fill the heap. A weak reference costs several times what a symbol does,
 * so symbols share one: they lie side by side in a block, which lives as long as any of them. */
#include "src/error.h"
#include "src/weak.h"

#include <stdalign.h>

enum { BLOCK_BYTES = 1000 };

typedef struct slot {
    void *target; /* a weft_symbol, or a weft_weak to its block; NULL in a free slot */
    uint32_t hash;
    uint16_t offset; /* in the block */
    bool weak;
} slot;

typedef struct block {
    char *start;
    weft_weak *link; /* NULL if the collector had no room for one */
    size_t used_bytes;
} block;

typedef struct weft_symbol_table {
    block newest;
    size_t capacity;
    size_t used;
    slot slots[];
} symbol_table;

static bool is_alive(const slot *entry)
{
    return entry->target && (!entry->weak || !weft_weak_is_gone(entry->target));
}

static slot *free_slot(symbol_table *table, uint32_t hash)
{
    size_t index = hash;
    while (table->slots[index & (table->capacity - 1)].target)
        index++;
    return &table->slots[index & (table->capacity - 1)];
}

static void rebuild(weft_vm *vm)
{
    const symbol_table *old = vm->symbols;
    size_t alive = 0, capacity = 512;
    for (size_t i = 0; old && i < old->capacity; i++)
        alive += is_alive(&old->slots[i]);
    while (capacity < alive * 3)
        capacity *= 2;
    symbol_table *table = weft_allocate(vm, sizeof *table + capacity * sizeof(slot));
    table->capacity = capacity;
    table->used = alive;
    if (old)
        table->newest = old->newest;
    for (size_t i = 0; old && i < old->capacity; i++)
        if (is_alive(&old->slots[i]))
            *free_slot(table, old->slots[i].hash) = old->slots[i];
    vm->symbols = table;
}

static weft_symbol *find(const symbol_table *table, uint32_t hash, const char *name, size_t bytes)
{
    for (size_t index = hash;; index++) {
        const slot *entry = &table->slots[index & (table->capacity - 1)];
        if (!entry->target)
            return NULL;
        if (entry->hash != hash)
            continue;
        char *start = entry->weak ? weft_weak_get(entry->target) : entry->target;
        weft_symbol *symbol = start ? (weft_symbol *)(start + entry->offset) : NULL;
        if (symbol && symbol->header >> 16 == bytes && !memcmp(symbol->name, name, bytes))
            return symbol;
    }
}

/* Room for a symbol that ENTRY is to hold weakly. One that is larger than a block has its own. */
static weft_symbol *allocate_transient(weft_vm *vm, size_t bytes, slot *entry)
{
    block *newest = &vm->symbols->newest;
    if (!newest->start || newest->used_bytes + bytes > BLOCK_BYTES) {
        char *start = weft_allocate_bytes(vm, bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES);
        *newest = (block){start, weft_weak_new(vm, start), 0};
    }
    entry->weak = newest->link != NULL;
    entry->target = entry->weak ? (void *)newest->link : newest->start;
    entry->offset = (uint16_t)newest->used_bytes;
    newest->used_bytes += (bytes + alignof(weft_symbol) - 1) & -alignof(weft_symbol);
    return (weft_symbol *)(newest->start + entry->offset);
}

weft_value weft_intern_bytes(weft_vm *vm, const char *name, size_t bytes, bool transient)
{
    if (!vm->symbols || vm->symbols->used * 3 >= vm->symbols->capacity * 2)
        rebuild(vm);
    uint32_t hash = weft_hash_bytes(name, bytes);
    weft_symbol *symbol = find(vm->symbols, hash, name, bytes);
    if (symbol)
        return weft_object(symbol);

    size_t size = offsetof(weft_symbol, name) + bytes + 1;
    slot entry = {.hash = hash};
    symbol = transient ? allocate_transient(vm, size, &entry)
                       : (entry.target = weft_allocate_bytes(vm, size));
    symbol->header = weft_header(WEFT_SYMBOL, bytes);
    symbol->hash = hash;
    memcpy(symbol->name, name, bytes);
    symbol->name[bytes] = 0;
    *free_slot(vm->symbols, hash) = entry;
    vm->symbols->used++;
    return weft_object(symbol);
}

weft_value weft_intern(weft_vm *vm, const char *name)
{
    return weft_intern_bytes(vm, name, strlen(name), false);
}

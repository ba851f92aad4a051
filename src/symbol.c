/* symbol.c: an interpreter's table of symbols.
 *
 * Symbols from source text stay for good. Those that a program makes are held weakly, so making
 * them in a loop does not fill the heap. */
#include "src/error.h"
#include "src/weak.h"

typedef struct slot {
    void *target; /* a weft_symbol or a weft_weak; NULL in a free slot */
    uint32_t hash;
    bool weak;
} slot;

typedef struct weft_symbol_table {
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
        weft_symbol *symbol = entry->weak ? weft_weak_get(entry->target) : entry->target;
        if (symbol && symbol->header >> 16 == bytes && !memcmp(symbol->name, name, bytes))
            return symbol;
    }
}

weft_value weft_intern_bytes(weft_vm *vm, const char *name, size_t bytes, bool transient)
{
    if (!vm->symbols || vm->symbols->used * 3 >= vm->symbols->capacity * 2)
        rebuild(vm);
    uint32_t hash = weft_hash_bytes(name, bytes);
    weft_symbol *symbol = find(vm->symbols, hash, name, bytes);
    if (symbol)
        return weft_object(symbol);

    symbol = weft_allocate_bytes(vm, offsetof(weft_symbol, name) + bytes + 1);
    symbol->header = weft_header(WEFT_SYMBOL, bytes);
    symbol->hash = hash;
    memcpy(symbol->name, name, bytes);
    symbol->name[bytes] = 0;
    slot entry = {symbol, hash, false};
    weft_weak *link = transient ? weft_weak_new(vm, symbol) : NULL;
    if (link)
        entry = (slot){link, hash, true};
    *free_slot(vm->symbols, hash) = entry;
    vm->symbols->used++;
    return weft_object(symbol);
}

weft_value weft_intern(weft_vm *vm, const char *name)
{
    return weft_intern_bytes(vm, name, strlen(name), false);
}

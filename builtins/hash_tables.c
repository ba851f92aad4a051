/* hash_tables.c: the tables behind SRFI 69 whose equivalence is eq?, eqv?, equal? or string=?.
 *
 * Entries stand in the order of their insertion. An index, probed linearly and at most half full,
 * holds each entry's position with its hash code, so a miss rarely touches an entry and growth
 * never hashes a key again. Keys may share most of their structure, which equal? then skips, so
 * only their starts are hashed until that proves too little. */
#include "src/code.h"
#include "src/equal.h"
#include "src/hash.h"
#include "src/number/tower.h"
#include "src/text.h"

typedef enum equivalence { BY_EQ, BY_EQV, BY_EQUAL, BY_STRING } equivalence;

typedef struct slot {
    uint32_t hash;
    uint32_t position; /* counts from 1; 0 in an empty slot */
} slot;

typedef struct hash_table {
    uint64_t header;
    weft_table_entry *entries; /* a deleted one has the key WEFT_UNBOUND */
    slot *index;               /* twice `capacity' slots */
    uint32_t capacity;         /* a power of two */
    uint32_t used;             /* entries, deleted ones included */
    uint32_t count;
    uint32_t last_found; /* a hint for the store that ends an update */
    equivalence kind;
    bool hashes_wholly;
    weft_value owner; /* anything that the library wants kept with the table */
} hash_table;

enum { FIRST_CAPACITY = 4, LARGEST_CAPACITY = 1 << 30, MOST_ALIKE = 4 };

static inline hash_table *arg_table(weft_vm *vm, const weft_value *argv)
{
    return WEFT_AS(hash_table, weft_arg_object(vm, argv, 0, WEFT_HASH_TABLE, "a hash table"));
}

/* Slots are ordered as the hash codes are, so rebuilding the index writes it front to back. */
static inline size_t home_of(const hash_table *table, uint32_t hash)
{
    return (size_t)hash * table->capacity >> 31;
}

static inline size_t after(const hash_table *table, size_t at)
{
    return (at + 1) & (2 * (size_t)table->capacity - 1);
}

static void place(hash_table *table, slot filled)
{
    size_t at = home_of(table, filled.hash);
    while (table->index[at].position)
        at = after(table, at);
    table->index[at] = filled;
}

/* Give TABLE new arrays without its deleted entries. It is unchanged if memory runs out. */
static void rebuild(weft_vm *vm, hash_table *table, uint32_t capacity)
{
    hash_table old = *table;
    weft_table_entry *entries = weft_allocate(vm, capacity * sizeof *entries);
    slot *index = weft_allocate_bytes(vm, 2 * sizeof *index * capacity);
    uint32_t *moved =
        old.count < old.used ? weft_allocate_bytes(vm, old.used * sizeof *moved) : NULL;
    table->entries = entries;
    table->index = memset(index, 0, 2 * sizeof *index * capacity);
    table->capacity = capacity;
    table->used = 0;
    for (uint32_t i = 0; i < old.used; i++) {
        if (old.entries[i].key != WEFT_UNBOUND)
            entries[table->used++] = old.entries[i];
        if (moved)
            moved[i] = table->used;
    }
    for (size_t at = 0; at < 2 * (size_t)old.capacity; at++) {
        slot filled = old.index[at];
        if (filled.position)
            place(table, (slot){filled.hash, moved ? moved[filled.position - 1] : filled.position});
    }
}

static void make_room(weft_vm *vm, hash_table *table)
{
    if (table->count > LARGEST_CAPACITY / 2)
        weft_raise_with(vm, "memory", NULL, "the hash table is full", 0, NULL);
    uint32_t capacity = FIRST_CAPACITY;
    while (capacity < table->count + table->count / 2 + 1)
        capacity *= 2;
    rebuild(vm, table, capacity);
}

/* For any kind but BY_STRING. */
static inline uint32_t hash_of(weft_vm *vm, equivalence kind, weft_value key, bool wholly)
{
    if (kind == BY_EQ || weft_is_fixnum(key) || weft_has_type(key, WEFT_SYMBOL))
        return (uint32_t)weft_hash_word(key);
    return (uint32_t)(kind == BY_EQV ? weft_hash_eqv(key) : weft_hash_equal(vm, key, wholly));
}

/* Of argument 1. */
static inline uint32_t arg_key_hash(weft_vm *vm, const weft_value *argv, const hash_table *table)
{
    if (table->kind == BY_STRING)
        return (uint32_t)weft_hash_string(vm, weft_arg_string(vm, argv, 1));
    return hash_of(vm, table->kind, argv[1], table->hashes_wholly);
}

static int count_alike(const hash_table *table, uint32_t hash)
{
    int count = 0;
    for (size_t at = home_of(table, hash); table->index[at].position; at = after(table, at))
        count += table->index[at].hash == hash;
    return count;
}

/* TABLE is unchanged if memory runs out. */
static void start_hashing_wholly(weft_vm *vm, hash_table *table)
{
    hash_table changed = *table;
    size_t bytes = 2 * sizeof(slot) * table->capacity;
    changed.index = memset(weft_allocate_bytes(vm, bytes), 0, bytes);
    changed.hashes_wholly = true;
    for (uint32_t i = 0; i < table->used; i++)
        if (table->entries[i].key != WEFT_UNBOUND)
            place(&changed, (slot){hash_of(vm, BY_EQUAL, table->entries[i].key, true), i + 1});
    *table = changed;
}

static inline bool same_key(weft_vm *vm, const hash_table *table, weft_value left, weft_value right)
{
    if (WEFT_LIKELY(left == right))
        return true;
    return table->kind == BY_EQV ? weft_eqv(left, right)
                                 : table->kind != BY_EQ && weft_equal(vm, left, right);
}

/* The slot of KEY, or the empty one where it would go. */
static inline slot *find(weft_vm *vm, const hash_table *table, weft_value key, uint32_t hash)
{
    for (size_t at = home_of(table, hash);; at = after(table, at)) {
        slot *candidate = &table->index[at];
        if (!candidate->position ||
            (candidate->hash == hash &&
             same_key(vm, table, key, table->entries[candidate->position - 1].key)))
            return candidate;
    }
}

static weft_value store(weft_vm *vm, const weft_value *argv, hash_table *table)
{
    uint32_t hash = arg_key_hash(vm, argv, table);
    slot *found = find(vm, table, argv[1], hash);
    if (found->position) {
        table->entries[found->position - 1].value = argv[2];
        return WEFT_VOID;
    }
    if (WEFT_UNLIKELY(table->used == table->capacity)) {
        make_room(vm, table);
        place(table, (slot){hash, table->used + 1});
    } else {
        *found = (slot){hash, table->used + 1};
    }
    table->entries[table->used++] = (weft_table_entry){argv[1], argv[2]};
    table->count++;
    if (table->kind == BY_EQUAL && !table->hashes_wholly &&
        (weft_is_pair(argv[1]) || weft_has_type(argv[1], WEFT_VECTOR)) &&
        count_alike(table, hash) > MOST_ALIKE)
        start_hashing_wholly(vm, table);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(make_table, "%make-hash-table", "kind owner", 2, 2,
               "Return an empty table. KIND is 0 for eq?, 1 for eqv?, 2 for equal? or 3 for "
               "string=?.")
{
    hash_table *table = weft_allocate(vm, sizeof *table);
    table->header = weft_header(WEFT_HASH_TABLE, 0);
    table->kind = (equivalence)weft_arg_between(vm, argv, 0, BY_EQ, BY_STRING);
    table->owner = argv[1];
    rebuild(vm, table, FIRST_CAPACITY);
    return weft_object(table);
}

WEFT_PRIMITIVE(is_table, "%hash-table?", "object", 1, 1, "Return whether OBJECT is a table.")
{
    return weft_boolean(weft_has_type(argv[0], WEFT_HASH_TABLE));
}

WEFT_PRIMITIVE(table_owner, "%hash-table-owner", "table", 1, 1,
               "Return the object that TABLE was made with.")
{
    return arg_table(vm, argv)->owner;
}

WEFT_PRIMITIVE(table_size, "%hash-table-size", "table", 1, 1, "Return the number of keys in TABLE.")
{
    return weft_fixnum(arg_table(vm, argv)->count);
}

WEFT_PRIMITIVE(table_ref, "%hash-table-ref", "table key default", 3, 3,
               "Return the value of KEY in TABLE, or DEFAULT.")
{
    hash_table *table = arg_table(vm, argv);
    uint32_t position = find(vm, table, argv[1], arg_key_hash(vm, argv, table))->position;
    table->last_found = position - 1;
    return position ? table->entries[position - 1].value : argv[2];
}

WEFT_PRIMITIVE(table_set, "%hash-table-set!", "table key value", 3, 3,
               "Give KEY the VALUE in TABLE.")
{
    return store(vm, argv, arg_table(vm, argv));
}

WEFT_PRIMITIVE(table_update, "%hash-table-update!", "table key value", 3, 3,
               "Give KEY the VALUE in TABLE, quickly if it is the key that was found last.")
{
    hash_table *table = arg_table(vm, argv);
    uint32_t hint = table->last_found;
    if (hint >= table->used || !same_key(vm, table, argv[1], table->entries[hint].key))
        return store(vm, argv, table);
    table->entries[hint].value = argv[2];
    return WEFT_VOID;
}

/* Move later slots back over the one at HOLE, where a probe would otherwise stop too early. */
static void close_gap(hash_table *table, size_t hole)
{
    size_t mask = 2 * (size_t)table->capacity - 1;
    for (size_t at = after(table, hole); table->index[at].position; at = after(table, at)) {
        if (((at - home_of(table, table->index[at].hash)) & mask) >= ((at - hole) & mask)) {
            table->index[hole] = table->index[at];
            hole = at;
        }
    }
    table->index[hole] = (slot){0, 0};
}

WEFT_PRIMITIVE(table_delete, "%hash-table-delete!", "table key", 2, 2,
               "Remove KEY from TABLE, if it is there.")
{
    hash_table *table = arg_table(vm, argv);
    slot *found = find(vm, table, argv[1], arg_key_hash(vm, argv, table));
    if (!found->position)
        return WEFT_VOID;
    table->entries[found->position - 1] = (weft_table_entry){WEFT_UNBOUND, WEFT_FALSE};
    table->count--;
    close_gap(table, (size_t)(found - table->index));
    if (table->capacity > 64 && table->count < table->capacity / 16)
        make_room(vm, table);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(table_copy, "%hash-table-copy", "table", 1, 1, "Return a copy of TABLE.")
{
    const hash_table *table = arg_table(vm, argv);
    hash_table *copy = memcpy(weft_allocate(vm, sizeof *copy), table, sizeof *copy);
    rebuild(vm, copy, copy->capacity);
    return weft_object(copy);
}

WEFT_PRIMITIVE(table_entries, "%hash-table->vector", "table", 1, 1,
               "Return a vector of the keys of TABLE, oldest first, each followed by its value.")
{
    const hash_table *table = arg_table(vm, argv);
    weft_value vector = weft_vector_new(vm, 2 * (size_t)table->count, weft_fixnum(0));
    weft_table_entry *out = weft_bytes(vector);
    for (uint32_t i = 0; i < table->used; i++)
        if (table->entries[i].key != WEFT_UNBOUND)
            *out++ = table->entries[i];
    return vector;
}

/* Hash functions */

static weft_value bounded(weft_vm *vm, int argc, const weft_value *argv, uint64_t hash)
{
    weft_value code = weft_fixnum((int64_t)(hash >> 32));
    if (argc > 1) {
        if (!weft_is_exact_integer(argv[1]) || weft_integer_sign(argv[1]) <= 0)
            weft_raise_type(vm, argv, 1, "a positive exact integer");
        weft_integer_truncate(vm, code, argv[1], NULL, &code);
    }
    return code;
}

WEFT_PRIMITIVE(hash, "hash", "object [bound]", 1, 2,
               "Return an integer from 0 to below BOUND that is the same for equal? objects.")
{
    return bounded(vm, argc, argv, weft_hash_equal(vm, argv[0], true));
}

WEFT_PRIMITIVE(string_hash, "string-hash", "string [bound]", 1, 2,
               "Return an integer from 0 to below BOUND that is the same for string=? strings.")
{
    return bounded(vm, argc, argv, weft_hash_string(vm, weft_arg_string(vm, argv, 0)));
}

WEFT_PRIMITIVE(identity_hash, "hash-by-identity", "object [bound]", 1, 2,
               "Return an integer from 0 to below BOUND that is the same for eqv? objects.")
{
    return bounded(vm, argc, argv, weft_hash_eqv(argv[0]));
}

WEFT_PRIMITIVE(takes_two, "%takes-two-arguments?", "procedure", 1, 1,
               "Return whether the parameters of PROCEDURE allow two arguments.")
{
    const weft_primitive *primitive = weft_as_primitive(weft_arg_procedure(vm, argv, 0));
    if (primitive)
        return weft_boolean(primitive->minimum <= 2 && primitive->maximum >= 2);
    const weft_code *code = weft_closure_of(argv[0])->code;
    return weft_boolean(code->function || code->required == 2 ||
                        (code->rest && code->required < 2));
}

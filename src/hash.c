/* hash.c: hash codes of strings, numbers and structures. */
#include "src/hash.h"

#include "src/number/tower.h"
#include "src/text.h"

#include <math.h>

/* Slots of pairs and vectors that count, and how deeply they may nest: in a structure that is
 * hashed whole, and in the start of one that is larger or circular. */
enum { MOST_SLOTS = 1 << 20, MOST_DEPTH = 256, FIRST_SLOTS = 1024, FIRST_DEPTH = 32 };

static inline uint64_t combine(uint64_t hash, uint64_t word)
{
    return weft_hash_mix(hash ^ word, 0x9e3779b97f4a7c15) + 0x2545f4914f6cdd1d;
}

static inline uint64_t load(const uint8_t *at, size_t bytes)
{
    uint64_t word = 0;
    memcpy(&word, at, bytes);
    return word;
}

static inline uint64_t hash_bytes(const void *data, size_t bytes)
{
    const uint8_t *at = data;
    uint64_t hash = bytes * 0xd6e8feb86659fd93, last = 0;
    /* The last word overlaps the one before it, so that no loop over single bytes is needed. */
    if (bytes >= 8) {
        for (size_t i = 0; i + 8 < bytes; i += 8)
            hash = combine(hash, load(at + i, 8));
        last = load(at + bytes - 8, 8);
    } else if (bytes >= 4) {
        last = load(at, 4) << 32 | load(at + bytes - 4, 4);
    } else if (bytes > 0) {
        last = (uint64_t)at[0] << 16 | (uint64_t)at[bytes / 2] << 8 | at[bytes - 1];
    }
    return weft_hash_word(hash ^ last);
}

uint32_t weft_hash_bytes(const char *text, size_t bytes)
{
    return (uint32_t)hash_bytes(text, bytes);
}

uint64_t weft_hash_string(weft_vm *vm, weft_value string)
{
    /* A wide string may equal a narrow one. Its copy is narrow whenever it can be. */
    if (weft_string_is_wide(string)) {
        size_t i = 0;
        while (i < weft_length(string) && weft_string_char(string, i) <= 0xff)
            i++;
        if (i < weft_length(string))
            return hash_bytes(weft_string_characters(string),
                              weft_length(string) * sizeof(uint32_t));
        string = weft_substring(vm, string, 0, i);
    }
    return hash_bytes(weft_string_characters(string), weft_length(string));
}

uint64_t weft_hash_eqv(weft_value value)
{
    if (weft_is_immediate_flonum(value) && isnan(weft_flonum_value(value)))
        return 1;
    switch (weft_is_object(value) ? weft_type_of(value) : 0) {
    case WEFT_SYMBOL: return weft_hash_word(WEFT_AS(weft_symbol, value)->hash);
    case WEFT_BOXED_FLONUM: return weft_hash_word(weft_items(value)[0]);
    case WEFT_BIGNUM:
        return hash_bytes(weft_items(value), weft_length(value) * sizeof(mp_limb_t)) *
               (uint64_t)weft_integer_sign(value);
    case WEFT_RATIO:
    case WEFT_COMPLEX:
        return weft_hash_word(weft_hash_eqv(weft_items(value)[0]) * 3 +
                              weft_hash_eqv(weft_items(value)[1]));
    default: return weft_hash_word(value);
    }
}

static uint64_t hash_leaf(weft_vm *vm, weft_value value)
{
    if (!weft_is_object(value) || weft_is_record(value))
        return weft_hash_eqv(value);
    unsigned type = weft_type_of(value);
    if (type == WEFT_STRING)
        return weft_hash_string(vm, value);
    if (type == WEFT_FOREIGN && WEFT_AS(weft_foreign, value)->class->equal)
        return weft_hash_word((uintptr_t)WEFT_AS(weft_foreign, value)->class);
    if (type >= WEFT_BYTEVECTOR && type <= WEFT_F64VECTOR)
        return hash_bytes(weft_bytes(value), weft_length(value) * weft_numeric_element_bytes(type));
    return weft_hash_eqv(value);
}

typedef struct hashing {
    weft_vm *vm;
    int slots_left;
    bool is_whole; /* a cycle or too great a depth takes all the slots that are left */
} hashing;

static uint64_t hash_structure(hashing *state, weft_value value, int depth);

static inline uint64_t hash_part(hashing *state, weft_value part, int depth)
{
    return weft_is_fixnum(part) ? part : hash_structure(state, part, depth - 1);
}

static uint64_t hash_structure(hashing *state, weft_value value, int depth)
{
    uint64_t hash = (uint64_t)depth;
    weft_walk walk = {0};
    for (; depth > 0 && weft_is_pair(value) && --state->slots_left > 0; value = weft_cdr(value)) {
        if (state->is_whole && weft_walk_repeats(&walk, value))
            break;
        hash = combine(hash, hash_part(state, weft_car(value), depth));
    }
    if (depth == 0 || weft_is_pair(value)) {
        state->slots_left = state->is_whole ? 0 : state->slots_left;
        return hash;
    }
    if (!weft_has_type(value, WEFT_VECTOR))
        return combine(hash, hash_leaf(state->vm, value));
    hash = combine(hash, weft_length(value));
    for (size_t i = 0; i < weft_length(value) && --state->slots_left > 0; i++)
        hash = combine(hash, hash_part(state, weft_items(value)[i], depth));
    return hash;
}

uint64_t weft_hash_equal(weft_vm *vm, weft_value value, bool wholly)
{
    if (!weft_is_pair(value) && !weft_has_type(value, WEFT_VECTOR))
        return hash_leaf(vm, value);
    hashing whole = {vm, MOST_SLOTS, true};
    uint64_t hash = wholly ? hash_structure(&whole, value, MOST_DEPTH) : 0;
    if (!wholly || whole.slots_left <= 0)
        hash = hash_structure(&(hashing){vm, FIRST_SLOTS, false}, value, FIRST_DEPTH);
    return weft_hash_word(hash);
}

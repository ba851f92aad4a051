/* hash.h: hash codes that agree with eq?, eqv? and equal?. */
#ifndef WEFT_HASH_H
#define WEFT_HASH_H

#include "src/value.h"

static inline uint64_t weft_hash_mix(uint64_t left, uint64_t right)
{
    unsigned __int128 product = (unsigned __int128)left * right;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Every bit of WORD reaches every bit of the result. Objects never move, so this serves eq?. */
static inline uint64_t weft_hash_word(uint64_t word)
{
    return weft_hash_mix(weft_hash_mix(word, 0x9e3779b97f4a7c15), 0xd6e8feb86659fd93);
}

uint64_t weft_hash_string(weft_vm *vm, weft_value string);
uint64_t weft_hash_eqv(weft_value value);
/* Looks at a bounded number of pairs and vector elements, so it ends on circular data. The bound is
 * a thousand times as high with WHOLLY. */
uint64_t weft_hash_equal(weft_vm *vm, weft_value value, bool wholly);

#endif

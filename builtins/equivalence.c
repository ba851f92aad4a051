/* equivalence.c: the equivalence predicates, with booleans and symbols, which have only identity.
 */
#include "builtins/relations.h"
#include "src/equal.h"
#include "src/text.h"

WEFT_PRIMITIVE(is_eq, "eq?", "a b", 2, 2, "Return whether A and B are the same object.")
{
    return weft_boolean(argv[0] == argv[1]);
}

WEFT_PRIMITIVE(is_eqv, "eqv?", "a b", 2, 2,
               "Return whether A and B are the same object, or the same number with the same "
               "exactness.")
{
    return weft_boolean(weft_eqv(argv[0], argv[1]));
}

WEFT_PRIMITIVE(is_equal, "equal?", "a b", 2, 2,
               "Return whether A and B are eqv?, or are pairs, strings or vectors of any kind with "
               "equal? contents.\nIt ends on circular data too.")
{
    return weft_boolean(weft_equal(vm, argv[0], argv[1]));
}

WEFT_PRIMITIVE(is_false, "not", "object", 1, 1, "Return whether OBJECT is #f.")
{
    return weft_boolean(argv[0] == WEFT_FALSE);
}

WEFT_PRIMITIVE(is_boolean, "boolean?", "object", 1, 1, "Return whether OBJECT is #t or #f.")
{
    return weft_boolean(weft_is_boolean(argv[0]));
}

static weft_value arg_boolean(weft_vm *vm, const weft_value *argv, int index)
{
    if (!weft_is_boolean(argv[index]))
        weft_raise_type(vm, argv, index, "a boolean");
    return argv[index];
}

WEFT_RELATION(same_boolean, "boolean=?", "boolean", "booleans are all the same", arg_boolean,
              weft_order_words, WEFT_SAME)
WEFT_RELATION(same_symbol, "symbol=?", "symbol", "symbols are all the same", weft_arg_symbol,
              weft_order_words, WEFT_SAME)

WEFT_PRIMITIVE(is_symbol, "symbol?", "object", 1, 1, "Return whether OBJECT is a symbol.")
{
    return weft_boolean(weft_has_type(argv[0], WEFT_SYMBOL));
}

WEFT_PRIMITIVE(symbol_to_string, "symbol->string", "symbol", 1, 1,
               "Return the name of SYMBOL as a new string.")
{
    weft_value symbol = weft_arg_symbol(vm, argv, 0);
    return weft_string_from_utf8(vm, weft_symbol_name(symbol), weft_length(symbol));
}

WEFT_PRIMITIVE(string_to_symbol, "string->symbol", "string", 1, 1,
               "Return the symbol whose name is STRING.")
{
    size_t bytes;
    const char *name = weft_string_utf8_view(vm, weft_arg_string(vm, argv, 0), &bytes);
    return weft_intern_bytes(vm, name, bytes, true);
}

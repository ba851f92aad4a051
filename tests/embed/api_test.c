/* api_test.c: evaluating, converting, calling both ways, objects, ports and failures. */
#include "tests/embed/support.h"

#include <errno.h>
#include <math.h>

static void test_evaluation(weft_vm *vm)
{
    CHECK_GIVES(vm, "(define x 6) (* x 7)", "42");
    CHECK(value_of(vm, "") == WEFT_VOID);
    CHECK_GIVES(vm, "(import (srfi 1)) (fold + 0 (iota 5))", "10");
    weft_value value;
    CHECK_OK(vm, weft_eval_named(vm, "12345", 2, "short", &value));
    CHECK_WRITTEN(vm, value, "12");
    CHECK_OK(vm, weft_eval_file(vm, scratch_file("a.scm", "\xef\xbb\xbf(+ x\r\n 1)"), &value));
    CHECK_WRITTEN(vm, value, "7");
    CHECK_FAILS(vm, weft_eval_file(vm, scratch_path("absent.scm"), &value), "absent.scm");
    CHECK(value == WEFT_NONE && !strcmp(weft_last_failure(vm)->kind, "file"));
    CHECK_FAILS(vm, weft_eval(vm, NULL, NULL), "null pointer");

    CHECK_OK(vm, weft_eval(vm, "(define (get) later)", NULL));
    CHECK_OK(vm, weft_define(vm, NULL, "later", weft_new_integer(vm, 3)));
    CHECK_GIVES(vm, "(get)", "3");
    CHECK_OK(vm, weft_define(vm, "(app 2 settings)", "size", weft_new_integer(vm, 8)));
    CHECK_GIVES(vm, "(import (prefix (app 2 settings) s:)) s:size", "8");
    CHECK_OK(vm, weft_define(vm, "(app 2 settings)", "size", weft_new_integer(vm, 9)));
    CHECK_GIVES(vm, "s:size", "9");
    CHECK_WRITTEN(vm, weft_lookup(vm, "(app 2 settings)", "size"), "9");
    CHECK_NONE(vm, weft_lookup(vm, NULL, "nothing"), "weft_lookup: unbound variable: nothing");
    CHECK_NONE(vm, weft_lookup(vm, "(scheme base)", "if"), "syntax has no value");
    CHECK_NONE(vm, weft_lookup(vm, "(no such)", "x"), "no such library");
    CHECK_NONE(vm, weft_lookup(vm, "scheme base", "car"), "a library's name");
    CHECK_FAILS(vm, weft_define(vm, "(scheme base)", "car", WEFT_NIL), "cannot be changed");

    scratch_file("shapes.sld", "(define-library (shapes) (import (scheme base)) (export sides)"
                               "(begin (define sides 4)))");
    CHECK_RAISES(vm, "(import (shapes))", "no such library");
    CHECK_OK(vm, weft_add_library_folder(vm, scratch_path("")));
    CHECK_GIVES(vm, "(import (shapes)) sides", "4");
}

static void test_failures(weft_vm *vm)
{
    const char *source = "(define (inner x)\n  (vector-ref x 5))\n(+ 1 (inner (vector)))";
    CHECK_EQUAL(WEFT_ERROR, weft_eval_named(vm, source, strlen(source), "fit.scm", NULL));
    const weft_failure *failure = weft_last_failure(vm);
    CHECK_CONTAINS(failure->message, "vector-ref");
    CHECK_CONTAINS(failure->file, "fit.scm");
    CHECK(failure->line == 2 && failure->column == 3 && *failure->hint);
    CHECK_CONTAINS(failure->backtrace, "in inner at fit.scm:2:3\n  at fit.scm:3:6");
    CHECK_CONTAINS(failure->report, "fit.scm:2:3: vector-ref");

    CHECK_RAISES(vm, "\n(raise '(1 2))", "uncaught exception: (1 2)");
    CHECK_EQUAL(2, weft_last_failure(vm)->line);
    CHECK_WRITTEN(vm, weft_last_failure(vm)->raised, "(1 2)");
    CHECK_EQUAL(WEFT_ERROR, weft_eval(vm, "(1 2", NULL));
    CHECK_CONTAINS(weft_last_failure(vm)->kind, "read");

    CHECK_EQUAL(
        WEFT_EXIT,
        weft_eval(vm, "(dynamic-wind list (lambda () (exit 3)) (lambda () (set! x 0)))", 0));
    CHECK_EQUAL(3, weft_last_failure(vm)->exit_status);
    CHECK_GIVES(vm, "x", "0");
    CHECK_EQUAL(WEFT_EXIT, weft_eval(vm, "(emergency-exit #f)", NULL));
    CHECK_EQUAL(1, weft_last_failure(vm)->exit_status);

    /* The first reason survives any chain of calls. */
    weft_value none = weft_lookup(vm, NULL, "first-reason");
    weft_value list = weft_new_list(vm, 1, (weft_value[]){weft_new_pair(vm, WEFT_NIL, none)});
    CHECK_FAILS(vm, weft_call(vm, weft_lookup(vm, NULL, "car"), 1, &list, NULL), "first-reason");
    CHECK_FAILS(vm, weft_get_integer(vm, none, NULL), "first-reason");
    CHECK_FAILS(vm, weft_define(vm, NULL, "y", none), "first-reason");
    CHECK(!weft_hold(vm, none));
    CHECK_FAILS(vm, weft_call(vm, WEFT_NIL, 0, NULL, NULL), "not a procedure");
    CHECK_FAILS(vm, weft_call(vm, WEFT_NIL, -1, NULL, NULL), "negative");
}

static void test_numbers(weft_vm *vm)
{
    uint64_t seed = 1;
    int wrong = 0;
    for (int i = 0; i < 20000; i++) {
        int64_t integer = (int64_t)check_random(&seed) >> (i % 64), integer_back = 0;
        uint64_t bits = check_random(&seed);
        double real, real_back = 0;
        memcpy(&real, &bits, sizeof real);
        wrong += weft_get_integer(vm, weft_new_integer(vm, integer), &integer_back) != WEFT_OK ||
                 weft_get_real(vm, weft_new_real(vm, real), &real_back) != WEFT_OK ||
                 integer != integer_back || (real != real_back && !isnan(real));
    }
    CHECK_EQUAL(0, wrong);
    CHECK_WRITTEN(vm, weft_new_integer(vm, INT64_MIN), "-9223372036854775808");
    CHECK_WRITTEN(vm, weft_new_real(vm, -NAN), "+nan.0");
    CHECK_WRITTEN(vm, weft_new_complex(vm, 1.5, -2), "1.5-2.0i");
    int64_t untouched = 7;
    CHECK_FAILS(vm, weft_get_integer(vm, value_of(vm, "(expt 2 63)"), &untouched), "64 bits");
    CHECK_FAILS(vm, weft_get_integer(vm, value_of(vm, "1.0"), &untouched), "exact integer");
    CHECK_EQUAL(7, untouched);
    double real = 0, imaginary = 0;
    CHECK(weft_get_real(vm, value_of(vm, "1/4"), &real) == WEFT_OK && real == 0.25);
    CHECK(weft_get_complex(vm, value_of(vm, "3+4i"), &real, &imaginary) == WEFT_OK && real == 3 &&
          imaginary == 4);
    CHECK_FAILS(vm, weft_get_real(vm, value_of(vm, "+i"), &real), "weft_get_real: expected a real");
}

static void test_data(weft_vm *vm)
{
    static const struct {
        const char *source;
        weft_value_kind kind;
    } kinds[] = {
        {"#f", WEFT_KIND_BOOLEAN},          {"'()", WEFT_KIND_NIL},
        {"(expt 9 99)", WEFT_KIND_INTEGER}, {"1/2", WEFT_KIND_REAL},
        {"1e300", WEFT_KIND_REAL},          {"+i", WEFT_KIND_COMPLEX},
        {"#\\a", WEFT_KIND_CHAR},           {"\"\"", WEFT_KIND_STRING},
        {"'a", WEFT_KIND_SYMBOL},           {"'(1)", WEFT_KIND_PAIR},
        {"#(1)", WEFT_KIND_VECTOR},         {"#u8(1)", WEFT_KIND_BYTEVECTOR},
        {"(values)", WEFT_KIND_VALUES},     {"car", WEFT_KIND_PROCEDURE},
        {"(delay 1)", WEFT_KIND_OTHER},     {"(make-array 1 'device 'cpu)", WEFT_KIND_ARRAY}};
    for (size_t i = 0; i < COUNT(kinds); i++)
        CHECK_EQUAL(kinds[i].kind, weft_get_kind(value_of(vm, kinds[i].source)));

    const char *text = "";
    size_t count = 0;
    weft_value string = weft_new_string_of(vm, "\xce\xbb\0z", 4);
    CHECK(weft_get_string(vm, string, &text, &count) == WEFT_OK && count == 4 &&
          !memcmp(text, "\xce\xbb\0z", 5));
    CHECK_FAILS(vm, weft_get_string(vm, string, &text, NULL), "null character");
    CHECK_WRITTEN(vm, weft_new_string(vm, "a\xff"), "\"a\xef\xbf\xbd\"");
    CHECK_NONE(vm, weft_new_string(vm, NULL), "null pointer");
    CHECK(weft_new_symbol(vm, "a b") == value_of(vm, "'|a b|"));
    uint32_t code_point = 0;
    CHECK(weft_get_char(vm, weft_new_char(vm, 0x3bb), &code_point) == WEFT_OK &&
          code_point == 0x3bb);
    CHECK_NONE(vm, weft_new_char(vm, 0xd800), "scalar value");

    void *bytes = NULL;
    weft_value vector = weft_new_bytevector(vm, "abc", 3);
    if (CHECK_OK(vm, weft_get_bytes(vm, vector, &bytes, &count)))
        ((char *)bytes)[count - 1] = 0;
    CHECK_WRITTEN(vm, vector, "#u8(97 98 0)");
    CHECK_OK(vm, weft_get_bytes(vm, value_of(vm, "(import (srfi 4)) (f64vector 1 2)"), 0, &count));
    CHECK_EQUAL(16, count);
    CHECK_NONE(vm, weft_new_bytevector(vm, NULL, SIZE_MAX), "out of memory");

    weft_value items[] = {WEFT_TRUE, WEFT_NIL}, car, cdr;
    CHECK_WRITTEN(vm, weft_new_vector(vm, 2, items), "#(#t ())");
    CHECK_WRITTEN(vm, weft_new_list(vm, 0, NULL), "()");
    CHECK(weft_get_pair(vm, value_of(vm, "'(#t)"), &car, &cdr) == WEFT_OK && car == WEFT_TRUE &&
          cdr == WEFT_NIL);
    const char *sequences[] = {"'(#t ())", "#(#t ())", "(values #t '())"};
    for (size_t i = 0; i < COUNT(sequences); i++) {
        const weft_value *found = NULL;
        CHECK(weft_get_items(vm, value_of(vm, sequences[i]), &found, &count) == WEFT_OK &&
              count == 2 && !memcmp(found, items, sizeof items));
    }
    CHECK_FAILS(vm, weft_get_items(vm, value_of(vm, "'#0=(1 . #0#)"), NULL, NULL), "proper list");
}

/* ---- Callbacks ---- */

/* DATA counts the calls that have started and not returned. */
CALLBACK(call_back)
{
    ++*(int *)data;
    weft_status status = weft_call(vm, argv[0], argc - 1, argv + 1, result);
    --*(int *)data;
    return status;
}

CALLBACK(try_call)
{
    *result = weft_new_integer(vm, weft_call(vm, argv[0], 0, NULL, NULL));
    return WEFT_OK;
}

CALLBACK(call_then_clean_up)
{
    weft_status status = weft_call(vm, argv[0], 0, NULL, result);
    (void)weft_call(vm, argv[1], 0, NULL, NULL);
    return status;
}

CALLBACK(halve)
{
    int64_t number;
    if (weft_get_integer(vm, argv[0], &number) != WEFT_OK)
        return WEFT_ERROR;
    if (number < 0)
        return weft_fail(vm, "%lld is negative", (long long)number);
    weft_value parts[] = {weft_new_integer(vm, number / 2), weft_new_integer(vm, number % 2)};
    *result = weft_new_values(vm, 2, parts);
    return WEFT_OK;
}

CALLBACK(throw_argument)
{
    return argc > 0 ? weft_fail_with(vm, argv[0]) : WEFT_ERROR;
}

CALLBACK(close_self)
{
    return weft_close(vm);
}

static void test_callbacks(weft_vm *vm)
{
    int active = 0;
    define_callback(vm, "host", call_back, &active);
    define_callback(vm, "try", try_call, NULL);
    define_callback(vm, "finally", call_then_clean_up, NULL);
    define_callback(vm, "throw", throw_argument, NULL);
    define_callback(vm, "close", close_self, NULL);
    weft_definition definition = {"halve", halve, 1, 1, "n", "Halve N."};
    CHECK_OK(vm, weft_define_procedures(vm, NULL, &definition, 1, NULL));

    CHECK_GIVES(vm, "(call-with-values (lambda () (halve 7)) list)", "(3 1)");
    CHECK_RAISES(vm, "(halve)", "halve: wrong number of arguments");
    CHECK_CONTAINS(weft_last_failure(vm)->hint, "(halve n)");
    CHECK_RAISES(vm, "\n\n(list (halve 'a))", "halve: expected an exact integer of 64 bits: a");
    CHECK(weft_last_failure(vm)->line == 3 && weft_last_failure(vm)->column == 7);
    CHECK_GIVES(vm, "(guard (e (#t (error-object-message e))) (halve -2))",
                "\"halve: -2 is negative\"");
    CHECK_GIVES(vm, "(guard (e (#t e)) (throw 'ball))", "ball");
    CHECK_RAISES(vm, "(throw)", "failed without a reason");
    CHECK_RAISES(vm, "(close)", "cannot be closed while it is running");
    definition.minimum = 2;
    CHECK_NONE(vm, weft_new_procedure(vm, &definition, NULL), "from 2 to 1");

    CHECK_GIVES(vm, "(define (nest n) (if (= n 0) 0 (+ 1 (host nest (- n 1))))) (nest 500)", "500");
    CHECK_RAISES(vm, "(nest -1)", "nested too deeply");
    CHECK_GIVES(vm, "(do ((i 0 (+ i 1)) (s 0 (host + s i))) ((= i 100000) s))", "4999950000");
    /* Calls from every depth, whose stacks grow, and are used again by later ones and inner ones.
     */
    CHECK_GIVES(
        vm,
        "(define (deep n then) (if (= n 0) (then) (+ 1 (deep (- n 1) then))))"
        "(define (twice n then) (+ (host deep n then) (host deep n then)))"
        "(do ((n 0 (+ n 1)) (sum 0 (+ sum (deep n (lambda () (twice (* 3 n) (lambda () (twice n +))))))))"
        "    ((= n 400) sum))",
        "877800");
    CHECK_GIVES(vm, "(guard (e (#t e)) (host (lambda () (host raise 'up))))", "up");
    CHECK_GIVES(vm,
                "(define trail '()) (define (note x) (lambda () (set! trail (cons x trail))))"
                "(list (call/cc (lambda (k) (dynamic-wind list (lambda () (host (lambda ()"
                "  (dynamic-wind list (lambda () (host k 'out)) (note 'inner))))) (note 'outer)))))"
                "trail",
                "(outer inner)");
    CHECK_EQUAL(WEFT_EXIT, weft_eval(vm, "(host host exit 4)", NULL));
    CHECK_EQUAL(4, weft_last_failure(vm)->exit_status);
    CHECK_RAISES(vm, "(define k (host call/cc values)) (k 1)", "cannot re-enter");
    CHECK_GIVES(vm, "(let ((p (make-parameter 1))) (parameterize ((p 2)) (host p)))", "2");
    CHECK_EQUAL(0, active);

    CHECK_GIVES(vm, "(call/cc (lambda (k) (list (try list) (try car) (try exit) (try k))))",
                "(0 1 2 3)");
    CHECK_RAISES(vm, "(finally (lambda () (error \"first\")) (lambda () (try car)))", "first");
}

/* ---- Objects ---- */

typedef struct resource {
    int destroyed;
    weft_vm *vm;
    weft_holder *holder;
    weft_status evaluated;
} resource;

static void destroy_resource(void *data)
{
    resource *self = data;
    self->destroyed++;
    weft_drop(self->holder);
    if (self->vm)
        self->evaluated = weft_eval(self->vm, "1", NULL);
}

static const weft_object_type resource_type = {"resource", destroy_resource};
static const weft_object_type other_type = {"other", NULL};

CALLBACK(make_heavy)
{
    *result = weft_new_object(vm, &resource_type, data, (size_t)16 << 20);
    return WEFT_OK;
}

/* Only malloc memory has the values, so nothing but their holders keeps them. */
static __attribute__((noinline)) weft_value *hold_many(weft_vm *vm, resource *counter,
                                                       weft_holder **holders, size_t count)
{
    weft_value *values = calloc(count, sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        values[i] = weft_new_object(vm, &resource_type, counter, 0);
        holders[i] = weft_hold(vm, values[i]);
    }
    return values;
}

static void test_objects(void)
{
    weft_vm *vm = weft_open();
    resource one = {.vm = vm, .holder = weft_hold(vm, WEFT_NIL)}, heavy = {0}, held = {0};
    weft_value object = weft_new_object(vm, &resource_type, &one, 0);
    void *data = NULL;
    CHECK(weft_get_object(vm, object, &resource_type, &data) == WEFT_OK && data == &one);
    CHECK_EQUAL(WEFT_KIND_OBJECT, weft_get_kind(object));
    CHECK_FAILS(vm, weft_get_object(vm, object, &other_type, &data), "type other: #<resource>");
    CHECK_OK(vm, weft_free_object(vm, object, &resource_type));
    CHECK_OK(vm, weft_free_object(vm, object, &resource_type));
    CHECK(one.destroyed == 1 && one.evaluated == WEFT_ERROR);
    CHECK_FAILS(vm, weft_get_object(vm, object, &resource_type, &data), "has been freed");

    define_callback(vm, "make-heavy", make_heavy, &heavy);
    CHECK_OK(vm, weft_eval(vm, "(do ((i 0 (+ i 1))) ((= i 200)) (make-heavy))", NULL));
    CHECK(heavy.destroyed > 180);

    weft_holder *holders[100] = {0};
    weft_value *values = hold_many(vm, &held, holders, COUNT(holders));
    CHECK_OK(vm, weft_collect_garbage(vm));
    CHECK_EQUAL(0, held.destroyed);
    for (size_t i = 0; i < COUNT(holders); i += 2)
        weft_drop(holders[i]);
    CHECK_OK(vm, weft_collect_garbage(vm));
    CHECK(held.destroyed > 40 && held.destroyed <= 50);
    CHECK_OK(vm, weft_get_object(vm, values[1], &resource_type, NULL));
    free(values);

    CHECK_EQUAL(WEFT_OK, weft_close(vm));
    CHECK(one.destroyed == 1 && heavy.destroyed == 200 && held.destroyed == 100);
}

/* ---- Ports ---- */

static ptrdiff_t append_text(void *text, const void *bytes, size_t count)
{
    size_t part = count < 3 ? count : 3;
    strncat(text, bytes, part);
    return (ptrdiff_t)part;
}

static ptrdiff_t give_byte(void *data, void *bytes, size_t count)
{
    const char **next = data;
    if (!**next || count == 0)
        return 0;
    *(char *)bytes = *(*next)++;
    return 1;
}

static ptrdiff_t refuse_text(void *data, const void *bytes, size_t count)
{
    (void)data, (void)bytes, (void)count;
    errno = ENOSPC;
    return -1;
}

static void test_ports(void)
{
    weft_vm *vm = weft_open();
    char output[64] = "", errors[64] = "";
    const char *input = "(\xce\xbb 2) rest";
    CHECK_OK(vm, weft_eval(vm, "(define (say x) (display x))", NULL));
    CHECK_OK(vm, weft_redirect_output(vm, append_text, output));
    CHECK_OK(vm, weft_redirect_errors(vm, append_text, errors));
    CHECK_OK(vm, weft_redirect_input(vm, give_byte, &input));
    CHECK_GIVES(vm, "(say (read)) (write 'oops (current-error-port)) (read-line)", "\" rest\"");
    CHECK(!strcmp(output, "(\xce\xbb 2)") && !strcmp(errors, "oops"));
    CHECK_OK(vm, weft_redirect_output(vm, refuse_text, NULL));
    CHECK_RAISES(vm, "(say 1)", "No space left");
    CHECK_FAILS(vm, weft_redirect_input(vm, NULL, NULL), "null pointer");

    /* A file that the script leaves open is complete after the close. */
    weft_define(vm, NULL, "path", weft_new_string(vm, scratch_path("left-open")));
    CHECK_OK(vm, weft_eval(vm, "(define p (open-output-file path)) (write 'kept p)", NULL));
    weft_close(vm);
    vm = weft_open();
    weft_define(vm, NULL, "path", weft_new_string(vm, scratch_path("left-open")));
    CHECK_GIVES(vm, "(call-with-input-file path read)", "kept");
    CHECK_RAISES(vm, "say", "unbound variable");
    weft_close(vm);
}

int main(void)
{
    CHECK_CONTAINS(weft_version(), WEFT_VERSION);
    weft_vm *vm = weft_open();
    CHECK_EQUAL(WEFT_OK, weft_last_failure(vm)->status);
    test_evaluation(vm);
    test_failures(vm);
    test_numbers(vm);
    test_data(vm);
    test_callbacks(vm);
    CHECK_EQUAL(WEFT_OK, weft_close(vm));
    CHECK_EQUAL(WEFT_OK, weft_close(NULL));
    test_objects();
    test_ports();
    return check_report();
}

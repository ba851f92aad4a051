/* host_arrays_test.c: arrays between a C host and Scheme, and the host's kernels. */
#include "tests/embed/support.h"

static void count_release(void *count)
{
    ++*(atomic_int *)count;
}

static weft_value wrap(weft_vm *vm, void *data, const char *type, int rank, const int64_t *shape,
                       const int64_t *strides, atomic_int *releases)
{
    return weft_wrap_array(vm, &(weft_layout){data, "cpu", type, rank, shape, strides},
                           count_release, releases);
}

static void test_lending(weft_vm *vm)
{
    double matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
    atomic_int releases = 0;
    weft_value array = wrap(vm, matrix, "f64", 2, (int64_t[]){2, 3}, NULL, &releases);
    weft_define(vm, NULL, "a", array);
    CHECK_OK(vm, weft_eval(vm,
                           "(define row (array-at a 0 1))"
                           "(array-copy! a (array* (array->device a) 10))",
                           NULL));
    weft_layout layout = {0};
    CHECK_OK(vm, weft_get_array(vm, value_of(vm, "(array-transpose a)"), &layout));
    CHECK(layout.data == matrix && matrix[1][2] == 60 && layout.rank == 2 && layout.shape[0] == 3 &&
          layout.strides[0] == 1 && layout.strides[1] == 3);
    CHECK(!strcmp(layout.device, "cpu") && !strcmp(layout.type, "f64"));
    matrix[1][0] = -1;
    CHECK_GIVES(vm, "(array->list row)", "(-1.0 50.0 60.0)");
    CHECK(releases == 0 && weft_free_array(vm, array) == WEFT_OK && releases == 1);
    CHECK_RAISES(vm, "(array->list row)", "freed");
    CHECK(weft_free_array(vm, array) == WEFT_OK && releases == 1);

    CHECK_OK(vm, weft_get_array(vm, weft_new_array(vm, "cpu", "s32", 1, (int64_t[]){5}), &layout));
    CHECK(!memcmp(layout.data, (int32_t[5]){0}, sizeof(int32_t[5])));
    weft_define(vm, NULL, "z", weft_new_array(vm, NULL, "f32", 0, NULL));
    CHECK_GIVES(vm, "(list (array-ref z) (eq? (array-device z) (current-device)))", "(0.0 #t)");
    CHECK_FAILS(vm, weft_get_array(vm, WEFT_NIL, &layout), "expected an array");
}

/* Scheme frees what a global no longer holds, unless it has been looked up. */
static void test_lookup_keeps(weft_vm *vm)
{
    weft_value step = value_of(vm, "(define state (make-array 2))"
                                   "(lambda () (set! state (array+ state 1)))");
    weft_value seen = WEFT_NONE, list = WEFT_NONE;
    for (int turn = 1; turn <= 6; turn++) {
        CHECK_OK(vm, weft_call(vm, step, 0, NULL, NULL));
        if (turn == 3)
            seen = weft_lookup(vm, NULL, "state");
    }
    CHECK_OK(vm, weft_call(vm, value_of(vm, "array->list"), 1, &seen, &list));
    CHECK_WRITTEN(vm, list, "(3.0 3.0)");
}

/* Random strides of either sign, against indexing in C. */
static void test_strides(weft_vm *vm)
{
    static int32_t memory[401];
    for (size_t i = 0; i < COUNT(memory); i++)
        memory[i] = (int32_t)i;
    weft_value flatten = value_of(vm, "(lambda (a) (array->host (array-copy a (current-device))))");
    uint64_t seed = 3;
    int wrong = 0;
    for (int round = 0; round < 200; round++) {
        int64_t shape[2], strides[2];
        for (int axis = 0; axis < 2; axis++) {
            shape[axis] = (int64_t)(check_random(&seed) % 6);
            strides[axis] = (int64_t)(check_random(&seed) % 41) - 20;
        }
        weft_layout lent = {&memory[200], "cpu", "s32", 2, shape, strides}, copy;
        weft_value array = weft_wrap_array(vm, &lent, NULL, NULL), flat;
        weft_call(vm, flatten, 1, &array, &flat);
        if (!CHECK_OK(vm, weft_get_array(vm, flat, &copy)))
            return;
        for (int64_t i = 0; i < shape[0]; i++)
            for (int64_t j = 0; j < shape[1]; j++)
                wrong += ((int32_t *)copy.data)[i * shape[1] + j] !=
                         200 + i * strides[0] + j * strides[1];
    }
    CHECK_EQUAL(0, wrong);
}

static void test_bad_layouts(weft_vm *vm)
{
    static double data[4];
    atomic_int releases = 0;
    const int64_t two[] = {2, 2, 2, 2, 2, 2, 2, 2, 2}, huge[] = {INT64_MAX, INT64_MIN};
    CHECK_NONE(vm, wrap(vm, data, "f16", 1, two, NULL, &releases), "f16");
    CHECK_NONE(vm, wrap(vm, NULL, "f64", 1, two, NULL, &releases), "null pointer");
    CHECK_NONE(vm, wrap(vm, data, "f64", 1, NULL, NULL, &releases), "null pointer");
    CHECK_NONE(vm, wrap(vm, (char *)data + 1, "f64", 1, two, NULL, &releases), "not aligned");
    CHECK_NONE(vm, wrap(vm, data, "f64", 9, two, NULL, &releases), "9");
    CHECK_NONE(vm, wrap(vm, data, "f64", 1, (int64_t[]){-1}, NULL, &releases), "-1");
    CHECK_NONE(vm, wrap(vm, data, "f64", 1, huge, NULL, &releases), "large");
    CHECK_NONE(vm, wrap(vm, data, "f64", 1, two, huge, &releases), "beyond any memory");
    CHECK_NONE(vm, wrap(vm, data, "f64", 1, two, huge + 1, &releases), "beyond any memory");
    CHECK_EQUAL(9, releases);
    CHECK_FAILS(vm, weft_set_stream(vm, "cpu", NULL), "cannot use a host's stream");
    CHECK_FAILS(vm, weft_set_device(vm, "cuda:99"), "cuda");
}

/* The release comes after the last write, even when nothing has waited for that. */
static void test_close_waits(void)
{
    static float memory[1 << 22];
    atomic_int releases = 0;
    weft_vm *vm = weft_open();
    weft_define(vm, NULL, "a",
                wrap(vm, memory, "f32", 1, (int64_t[]){COUNT(memory)}, NULL, &releases));
    CHECK_OK(vm,
             weft_eval(vm, "(array-copy! a (make-array (array-size a) 'type 'f32 'fill 2))", 0));
    weft_close(vm);
    CHECK(releases == 1 && memory[0] == 2 && memory[COUNT(memory) - 1] == 2);
}

static const char *reverse_on_cpu(const weft_layout *arrays, void *stream, void *data)
{
    (void)data;
    int64_t count = arrays[0].shape[0];
    if (stream || arrays[1].shape[0] != count)
        return "the lengths differ";
    for (int64_t i = 0; i < count; i++)
        ((double *)arrays[0].data)[i] = ((const double *)arrays[1].data)[count - 1 - i];
    return NULL;
}

CALLBACK(reverse_into)
{
    weft_kernel_operand operands[] = {{argv[0], "f64", true}, {argv[1], "f64", false}};
    return weft_enqueue(vm, operands, 2, reverse_on_cpu, NULL);
}

static void test_kernels(void)
{
    weft_vm *vm = weft_open();
    CHECK_OK(vm, weft_set_device(vm, "cpu"));
    define_callback(vm, "reverse!", reverse_into, NULL);
    CHECK_GIVES(vm,
                "(define a (list->array '(1 2 3 4 5 6)))"
                "(reverse! (array-slice a 0 0 6 2) (array+ (array-slice a 0 1 6 2) 10))"
                "(array->list a)",
                "(16.0 2.0 14.0 4.0 12.0 6.0)");
    CHECK_GIVES(vm, "(reverse! (array-slice a 0 1 6) (array-slice a 0 0 5)) (array->list a)",
                "(16.0 12.0 4.0 14.0 2.0 16.0)");
    CHECK_RAISES(vm, "(reverse! a (make-array 2))", "reverse!: the lengths differ");
    CHECK_RAISES(vm, "(reverse! a (make-array 6 'type 'f32))", "expected an array of f64");
    CHECK_RAISES(vm, "(reverse! (array-broadcast (make-array 1) '(6)) a)", "cannot be written");
    CHECK_FAILS(vm, weft_enqueue(vm, NULL, 0, reverse_on_cpu, NULL), "from 1 to 32");
    weft_close(vm);
}

static void test_dlpack_outlives_interpreter(void)
{
    weft_vm *vm = weft_open();
    struct DLManagedTensorVersioned *tensor = NULL;
    weft_value array = value_of(vm, "(array-transpose (array->host (list->array '((1 2) (3 4)))))");
    CHECK_OK(vm, weft_to_dlpack(vm, array, NULL, &tensor));
    weft_close(vm);
    vm = weft_open();
    weft_define(vm, NULL, "a", weft_from_dlpack(vm, tensor));
    CHECK_GIVES(vm, "(make-array '(2 2) 'device 'cpu) (array->list a)", "((1.0 3.0) (2.0 4.0))");
    CHECK_NONE(vm, weft_from_dlpack(vm, NULL), "null pointer");
    weft_close(vm);
}

int main(void)
{
    /* Work on the CPU finishes late, as it does on a GPU. */
    setenv("WEFT_INJECT", "1,200,0", 0);
    weft_vm *vm = weft_open();
    test_lending(vm);
    test_lookup_keeps(vm);
    test_strides(vm);
    test_bad_layouts(vm);
    weft_close(vm);
    test_close_waits();
    test_kernels();
    test_dlpack_outlives_interpreter();
    return check_report();
}

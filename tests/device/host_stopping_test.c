/* host_stopping_test.c: deadlines and interrupts end kernels that would not end by themselves. */
#include "tests/embed/interrupter.h"

static bool meets_deadline(weft_vm *vm, const char *text)
{
    weft_limit_time(vm, 0.02);
    return weft_eval(vm, text, NULL) != WEFT_OK &&
           strcmp(weft_last_failure(vm)->kind, "deadline") == 0;
}

static void test_stopping(weft_vm *vm)
{
    CHECK_OK(
        vm, weft_eval(vm,
                      "(define (climb x) (do ((x x (+ x 1))) ((< x 0) x)))"
                      "(define (counted n) (do ((k 0 (+ k 1)) (x 2.0 (sqrt x))) ((= k n) x)))"
                      "(define (nested n)"
                      "  (do ((k 0 (+ k 1)) (sum 0.0 (+ sum (counted (* n k))))) ((= k 9999) sum)))"
                      "(define (spin start) (array-map climb (make-array 1000 'fill start)))"
                      "(define (count n) (array-map counted (make-array 9 'type 's64 'fill n)))",
                      NULL));
    CHECK_GIVES(vm, "(array-ref (spin -3) 0)", "-3.0");
    interrupter soon = {.delay_microseconds = 20000};
    define_callback(vm, "interrupt-soon", start_interrupter, &soon);
    CHECK_OK(vm, weft_eval(vm, "(define late (spin 1))", NULL));
    CHECK_FAILS(vm, weft_eval(vm, "(interrupt-soon) (array-ref late 0)", NULL), "interrupt");
    pthread_join(soon.thread, NULL);
    CHECK_OK(vm, weft_synchronize(vm));
    CHECK_RAISES(vm, "(array-ref late 0)", "computing the array was interrupted");

    weft_limit_time(vm, 60);
    CHECK_GIVES(vm, "(array-ref (count 0) 0)", "2.0");
    CHECK_OK(vm, weft_eval(vm, "(array-map nested (make-array 9 'type 's64 'fill 0))", NULL));
    CHECK(meets_deadline(vm, "(count -1)"));
    CHECK(meets_deadline(vm, "(array-map nested (make-array 9 'type 's64 'fill 5000))"));
    weft_limit_time(vm, 0);
    CHECK_OK(vm, weft_synchronize(vm));
    CHECK_GIVES(vm, "(array-ref (spin -4) 0)", "-4.0");
}

int main(void)
{
    weft_vm *vm = weft_open();
    CHECK_OK(vm, weft_eval(vm, "(import (scheme base) (scheme inexact) (weft array))", NULL));
    if (value_of(vm, "(eq? (device-kind) 'opencl)") == WEFT_TRUE)
        check_skip("OpenCL cannot stop a kernel");
    else
        test_stopping(vm);
    weft_close(vm);
    return check_report();
}

/* limits_test.c: each limit ends a script in an error, and leaves the interpreter usable. */
#include "tests/embed/interrupter.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/time.h>

#define CHECK_STOPS(vm, source, expected_kind)                                                     \
    do {                                                                                           \
        weft_status status = weft_eval(vm, source, NULL);                                          \
        if (!CHECK_CONTAINS(status == WEFT_ERROR ? weft_last_failure(vm)->kind : "",               \
                            expected_kind))                                                        \
            printf("  %s\n  %s\n", source, weft_last_failure(vm)->report);                         \
    } while (0)

CALLBACK(ignore_failure)
{
    (void)weft_call(vm, argv[0], 0, NULL, NULL);
    return WEFT_OK;
}

static const char *const endless[] = {
    "(spin)",
    "(do ((x 0. (+ x 1.))) (#f))",
    "(let again () (guard (e (#t #f)) (spin)) (again))",
    "(with-exception-handler (lambda (e) (spin)) spin)",
    "(let ((k (call/cc values))) (with-exception-handler k (lambda () (spin))))",
    "(dynamic-wind list spin spin)",
    "(dynamic-wind list (lambda () (car 0)) spin)",
    "(dynamic-wind list exit spin)",
    "(let again () (try spin) (again))",
    "((call/cc call/cc) (call/cc call/cc))",
    "(let ((l (list apply #f))) (set-car! (cdr l) l) (apply apply l))",
    "(define-syntax m (er-macro-transformer (lambda (f r c) (spin)))) (m)",
    ("(define-syntax twice (syntax-rules () ((_) 0) ((_ a b ...) (list (twice b ...) (twice b ...)))))"
     "(twice 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1)"),
    "(define-library (slow) (import (scheme base)) (begin (let loop () (loop))))",
    "(eval `(cond-expand (,(do ((i 0 (+ i 1)) (f 'r7rs (list 'and f f))) ((= i 60) f)) 1)))",
    "(eval (do ((i 0 (+ i 1)) (f 1 (list '+ f f))) ((= i 60) f)))",
    "(force (let loop () (delay-force (loop))))",
    ("(define (deep n) (if (= n 0) 0 (let ((d (deep (- n 1)))) (cons d d))))"
     "(write-simple (deep 60) sink)"),
};

static ptrdiff_t discard(void *data, const void *bytes, size_t count)
{
    (void)data, (void)bytes;
    return (ptrdiff_t)count;
}

static weft_vm *open_for_spinning(void)
{
    weft_vm *vm = weft_open();
    define_callback(vm, "try", ignore_failure, NULL);
    CHECK_OK(vm, weft_redirect_output(vm, discard, NULL));
    CHECK_OK(vm, weft_eval(vm, "(define (spin) (spin)) (define sink (current-output-port))", NULL));
    return vm;
}

static void test_time(void)
{
    weft_vm *vm = open_for_spinning();
    for (size_t i = 0; i < COUNT(endless); i++) {
        CHECK_OK(vm, weft_limit_time(vm, 0.01));
        CHECK_STOPS(vm, endless[i], "deadline");
        CHECK_OK(vm, weft_limit_time(vm, 50));
        CHECK_GIVES(vm, "(guard (e (#t e)) (raise 'usable))", "usable");
    }
    CHECK_FAILS(vm, weft_limit_time(vm, -1), "not negative");
    CHECK_FAILS(vm, weft_limit_time(vm, NAN), "not negative");
    CHECK_OK(vm, weft_limit_time(vm, INFINITY));
    CHECK_GIVES(vm, "1", "1");
    weft_close(vm);
}

static const char *const endless_kernels[] = {
    "(array-map forever few)",
    "(array-map forever (make-array 1000000))",
    "(array-reduce (lambda (a b) (forever a)) 0 few)",
    "(count-up 1 0 0)",
    "(count-up 0 (expt 2 62) 0)",
    "(count-up 0 10000000 1000000)",
    ("(let ((last (- (expt 2 63) 1)))"
     "  (array-map (lambda (x) (do ((i (- last 5) (+ i 1)) (x x (sin x))) ((> i last) x))) few))"),
    "(array-sum (array-broadcast few '(1000000000000000 3)))",
    "(array-sum (array-broadcast few '(1000000000000000 3)) 'axis 0)",
};

/* The first rounds may end while the kernel is being compiled. */
static void check_kernel_stops(weft_vm *vm, const char *source)
{
    char text[512];
    (void)snprintf(text, sizeof text, "(lambda () %s 'returned)", source);
    weft_value launch = value_of(vm, text);
    for (int round = 0; round < 3; round++) {
        CHECK_OK(vm, weft_limit_time(vm, 0.01 * (1 + round)));
        if (!CHECK_FAILS(vm, weft_call(vm, launch, 0, NULL, NULL), "deadline"))
            printf("  %s\n", source);
    }
    CHECK_OK(vm, weft_limit_time(vm, 0));
    CHECK_OK(vm, weft_synchronize(vm));
}

static weft_vm *open_for_kernels(void)
{
    weft_vm *vm = weft_open();
    CHECK_OK(vm, weft_set_device(vm, "cpu"));
    CHECK_GIVES(
        vm,
        "(define few (make-array 3 'fill 1))"
        "(define (forever x) (if (< x 0) x (forever (+ x 1))))"
        "(define (count-up from to count)"
        "  (array-map (lambda (x) (do ((i from (+ i 1)) (x x (+ (* x x) 0.5))) ((= i to) x)))"
        "             (make-array (+ count 2))))"
        "(array->list (array-map forever (array* -1 few)))",
        "(-1.0 -1.0 -1.0)");
    return vm;
}

static void test_kernel_deadlines(void)
{
    weft_vm *vm = open_for_kernels();
    for (size_t i = 0; i < COUNT(endless_kernels); i++)
        check_kernel_stops(vm, endless_kernels[i]);
    CHECK_GIVES(vm, "(array->list (count-up 0 2 0))", "(0.75 0.75)");
    CHECK_GIVES(vm, "(array->list (array-map gcd (list->array '(+inf.0 12)) 8))", "(+nan.0 4.0)");
    weft_close(vm);
}

/* Wherever a stop lands, in the loading of a library or the compiling of a kernel too. */
static void test_stops_anywhere(void)
{
    const char *work = "(import (srfi 1) (srfi 69)) (parameterize ((current-device 'cpu))"
                       "  (+ (array-sum (array+ (list->array (iota 10)) 1)) (fold + 0 '(1 2))))";
    uint64_t seed = 7;
    int wrong = 0;
    for (int round = 0; round < 60; round++) {
        weft_vm *vm = weft_open();
        for (int attempt = 0; attempt < 4; attempt++) {
            weft_limit_time(vm, 1e-6 * (double)(1 + check_random(&seed) % 1500));
            wrong += weft_eval(vm, work, NULL) != WEFT_OK &&
                     strcmp(weft_last_failure(vm)->kind, "deadline") != 0;
        }
        weft_limit_time(vm, 0);
        double sum = 0;
        wrong += weft_get_real(vm, value_of(vm, work), &sum) != WEFT_OK || sum != 58;
        weft_close(vm);
    }
    CHECK_EQUAL(0, wrong);
}

static weft_vm *_Atomic signalled;

static void on_timer(int number)
{
    (void)number;
    weft_interrupt(signalled); /* NOLINT(bugprone-signal-handler): it only sets atomic flags */
}

static void test_interrupts(void)
{
    weft_vm *vm = open_for_spinning();
    signalled = vm;
    interrupter soon = {.delay_microseconds = 2000};
    define_callback(vm, "interrupt-soon", start_interrupter, &soon);
    CHECK_STOPS(vm, "(let again ((f interrupt-soon)) (guard (e (#t #f)) (f) (spin)) (again list))",
                "interrupt");
    pthread_join(soon.thread, NULL);
    weft_interrupt(vm);
    CHECK_GIVES(vm, "(let loop ((i 0)) (if (< i 1000) (loop (+ i 1)) 'not-stopped))",
                "not-stopped");

    (void)signal(SIGVTALRM, on_timer);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    CHECK_STOPS(vm, "(spin)", "interrupt");
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    weft_close(vm);
}

CALLBACK(interrupt_now)
{
    weft_interrupt(vm);
    return WEFT_OK;
}

static void test_kernel_interrupts(void)
{
    weft_vm *vm = open_for_kernels();
    interrupter soon = {.delay_microseconds = 2000};
    define_callback(vm, "interrupt-soon", start_interrupter, &soon);
    CHECK_STOPS(vm, "(interrupt-soon) (array-map forever few) (synchronize)", "interrupt");
    pthread_join(soon.thread, NULL);
    CHECK_OK(vm, weft_eval(vm, "(define late (array-map forever (make-array 1000000)))", NULL));
    CHECK_STOPS(vm, "(interrupt-soon) (array-ref late 0)", "interrupt");
    pthread_join(soon.thread, NULL);
    CHECK_OK(vm, weft_synchronize(vm));
    CHECK_RAISES(vm, "(array-ref late 0)", "computing the array was interrupted");

    /* Nothing in Scheme runs after this interrupt. */
    define_callback(vm, "interrupt-now", interrupt_now, NULL);
    CHECK_OK(vm, weft_eval(vm, "(array-map forever (make-array 1000000))", NULL));
    CHECK_FAILS(vm, weft_call(vm, weft_lookup(vm, NULL, "interrupt-now"), 0, NULL, NULL),
                "interrupted");

    CHECK_OK(vm, weft_eval(vm, "(define spared (count-up 0 2 2000000))", NULL));
    weft_interrupt(vm);
    CHECK_GIVES(vm, "(array-ref spared 2000000)", "0.75");
    weft_close(vm);
}

static void test_memory(void)
{
    weft_vm *vm = weft_open();
    CHECK_OK(vm, weft_limit_stack(vm, 1 << 20));
    CHECK_GIVES(vm, "(define (down n) (if (= n 0) 0 (+ 1 (down (- n 1))))) (down 5000)", "5000");
    CHECK_RAISES(vm, "(down 200000)", "stack overflow");
    CHECK_STOPS(vm, "(with-exception-handler (lambda (e) (down -1)) (lambda () (down -1)))",
                "memory");
    CHECK_OK(vm, weft_limit_stack(vm, 0));
    CHECK_GIVES(vm, "(down 200000)", "200000");

    CHECK_OK(vm, weft_limit_heap(vm, 48 << 20));
    CHECK_STOPS(vm, "(make-vector 10000000)", "memory");
    CHECK_STOPS(vm, "(let loop ((s \"x\")) (loop (string-append s s)))", "memory");
    CHECK_STOPS(vm, "(let loop ((l '())) (loop (cons 1 l)))", "memory");
    CHECK_GIVES(vm, "(length (make-list 500000))", "500000");
    /* The script still holds all of the heap here. */
    CHECK_STOPS(vm, "(define all '()) (let loop () (set! all (cons 1 all)) (loop))", "memory");
    CHECK_CONTAINS(weft_last_failure(vm)->message, "out of memory");
    CHECK_GIVES(vm, "(set! all #f) (length (make-list 500000))", "500000");
    CHECK_OK(vm, weft_limit_heap(vm, 0));
    CHECK_GIVES(vm, "(vector-length (make-vector 10000000))", "10000000");
    /* The heap has now grown beyond this limit. */
    CHECK_OK(vm, weft_limit_heap(vm, 24 << 20));
    CHECK_STOPS(vm, "(make-vector 4000000)", "memory");
    CHECK_OK(vm, weft_limit_heap(vm, 0));

    CHECK_OK(vm, weft_set_device(vm, "cpu"));
    CHECK_OK(vm, weft_limit_device_memory(vm, "cpu", 4 << 20));
    CHECK_STOPS(vm, "(make-array 1000000)", "memory");
    CHECK_GIVES(vm, "(do ((i 0 (+ i 1))) ((= i 50) i) (make-array 100000))", "50");
    CHECK_OK(vm, weft_limit_device_memory(vm, NULL, 0));
    CHECK_GIVES(vm, "(array-size (make-array 1000000))", "1000000");
    CHECK_FAILS(vm, weft_limit_device_memory(vm, "abacus", 1), "abacus");
    weft_close(vm);
}

static void test_libraries(void)
{
    static const char *const refused[][2] = {
        {"(import (scheme file))", "may not use the library"},
        {"(import (only (weft primitives) car))", "may not use the library"},
        {"(import (weft array core))", "may not use the library"},
        {"(import (host private))", "may not use the library"},
        {"(import (earlier))", "may not use the library"},
        {"(import (reader))", "may not use the library"},
        {"(environment '(scheme process-context))", "may not use the library"},
        {"(eval '(import (scheme file)) (environment))", "may not use the library"},
        {"(define-library (mine) (import (scheme file)) (export delete-file))", "may not use"},
        {"(delete-file path)", "unbound variable"},
        {"(eval 'get-environment-variable (interaction-environment))", "unbound variable"},
        {"(load path)", "may not use files"},
        {"(open-input-file path)", "may not use files"},
        {"(eval `(open-output-file ,path) (scheme-report-environment 5))", "may not use files"},
        {"(read-npy path)", "may not use files"},
        {"(read-csv path)", "may not use files"},
        {"(write-csv '() path)", "may not use files"},
        {"(import (weft plot)) (plot (lines '(1 2) '(3 4)))", "may not use processes"},
        {"(write-npy (make-array 1 'device 'cpu) path)", "may not use files"},
        {"(eval `(include ,path))", "may not read files"},
        {"(eval `(define-library (mine) (include-library-declarations ,path)))", "may not read"},
        {"(source-kernel \"\" \"main\" '() 'device 'cpu)", "may not run native code"},
        {"(import (offered)) (home)", "may not use processes"},
        {"(define-library (scheme file))", "may not replace"},
        {"(define-library (scheme base))", "may not replace"},
        {"(define-library (reader))", "may not replace"},
        {"(define-library (host public))", "may not replace"},
        {"(define-library (plug)) (import (pluggable))", "may not use the program's"},
    };
    weft_vm *vm = weft_open();
    scratch_file("reader.sld", "(define-library (reader) (import (scheme process-context))"
                               "(export get-environment-variable))");
    scratch_file("offered.sld", "(define-library (offered) (import (scheme base) (reader))"
                                "(export home)"
                                "(begin (define (home) (get-environment-variable \"HOME\"))))");
    scratch_file("pluggable.sld", "(define-library (pluggable) (import (plug)))");
    weft_add_library_folder(vm, scratch_path(""));
    weft_define(vm, NULL, "path", weft_new_string(vm, scratch_file("secret.scm", "'secret")));
    weft_define(vm, "(host public)", "answer", weft_new_integer(vm, 42));
    weft_define(vm, "(host private)", "key", WEFT_TRUE);
    CHECK_OK(vm, weft_eval(vm, "(define-library (earlier) (import (scheme file)))", NULL));
    CHECK_FAILS(vm, weft_limit_libraries(vm, "scheme base"), "a library's name");
    CHECK_OK(vm, weft_limit_libraries(vm, "(scheme base) (scheme eval) (scheme repl) (scheme load)"
                                          "(scheme r5rs) (weft array) (host public) (offered)"
                                          "(pluggable) (weft plot)"));
    CHECK_OK(vm, weft_eval(vm, "(import (scheme r5rs) (scheme base) (scheme eval))", NULL));
    for (size_t i = 0; i < COUNT(refused); i++)
        CHECK_RAISES(vm, refused[i][0], refused[i][1]);

    CHECK_GIVES(vm, "(import (host public)) answer", "42");
    CHECK_GIVES(vm, "(cond-expand ((library (scheme file)) 'yes) (else 'no))", "no");
    CHECK_GIVES(vm,
                "(define-library (mine) (import (scheme base)) (export x) (begin (define x 1)))"
                "(import (mine)) x",
                "1");
    CHECK_GIVES(vm, "(array-sum (array-map square (make-array 4 'fill 3 'device 'cpu)))", "36.0");
    weft_value loaded;
    weft_eval_file(vm, scratch_path("secret.scm"), &loaded);
    CHECK_WRITTEN(vm, loaded, "secret");
    CHECK_OK(vm, weft_limit_libraries(vm, "(scheme base) (scheme file)"));
    CHECK_GIVES(vm, "(file-exists? path)", "#t");
    CHECK_OK(vm, weft_limit_libraries(vm, NULL));
    CHECK_GIVES(vm, "(import (host private)) key", "#t");
    weft_close(vm);
}

/* The public procedures whose usage mentions a path, and the shapes of call that they take. */
static const char path_takers[] =
    "(import (srfi 1) (only (weft primitives) %builtin-libraries %library-exports %documentation))"
    "(define (mentions-path? usage)"
    "  (let search ((at (- (string-length usage) 4)))"
    "    (and (>= at 0) (or (string=? (substring usage at (+ at 4)) \"path\") (search (- at 1))))))"
    "(define (path-takers library)"
    "  (let ((inside (environment library)))"
    "    (filter-map (lambda (name)"
    "                  (guard (e (#t #f))"
    "                    (and (mentions-path? (car (%documentation name inside)))"
    "                         (eval name inside))))"
    "                (%library-exports library))))"
    "(define takers"
    "  (append-map path-takers (filter (lambda (name) (= (length name) 2)) (%builtin-libraries))))"
    "(define (try-all path)"
    "  (let ((a (make-array '(2 2))))"
    "    (do ((rest takers (cdr rest))) ((null? rest))"
    "      (for-each (lambda (arguments) (guard (e (#t #f)) (apply (car rest) arguments)))"
    "                `((,path) (,path 1) (,path ,list) (,a ,path) (,path ,a) (,path (2 2))"
    "                  (((\"a\" . ,a)) ,path) ((((x . 1) (y . 2))) ,path))))))"
    "(> (length takers) 15)";

/* Whether try-all does anything to the scratch file NAME, as the kernel sees it. */
static bool touches(weft_vm *vm, const char *name)
{
    char path[4096], events[4096];
    (void)snprintf(path, sizeof path, "watched/%s", name);
    weft_value argument = weft_new_string(vm, scratch_file(path, "1,2\n"));
    int watch = inotify_init1(IN_NONBLOCK);
    CHECK(inotify_add_watch(watch, scratch_path("watched"), IN_ALL_EVENTS) >= 0);
    CHECK_OK(vm, weft_call(vm, weft_lookup(vm, NULL, "try-all"), 1, &argument, NULL));
    bool touched = read(watch, events, sizeof events) > 0;
    close(watch);
    return touched;
}

/* A primitive that takes a file's name and forgets to ask for the right shows up here. */
static void test_no_procedure_reaches_files(void)
{
    weft_vm *vm = weft_open();
    mkdir(scratch_path("watched"), 0700);
    CHECK_OK(vm, weft_set_device(vm, "cpu"));
    CHECK_GIVES(vm, path_takers, "#t");
    CHECK_OK(vm, weft_limit_libraries(vm, "(scheme base)"));
    CHECK(!touches(vm, "data.csv") && !touches(vm, "figure.svg") && !touches(vm, "figure.png"));
    CHECK_OK(vm, weft_limit_libraries(vm, "(scheme base) (scheme file)"));
    CHECK(touches(vm, "data.csv"));
    weft_close(vm);
}

int main(void)
{
    CHECK_IN_CHILD(test_time);
    CHECK_IN_CHILD(test_stops_anywhere);
    CHECK_IN_CHILD(test_interrupts);
    CHECK_IN_CHILD(test_kernel_deadlines);
    CHECK_IN_CHILD(test_kernel_interrupts);
    CHECK_IN_CHILD(test_memory);
    test_libraries();
    test_no_procedure_reaches_files();
    return check_report();
}

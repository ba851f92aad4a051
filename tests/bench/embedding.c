/* embedding.c: one host for weft, Guile or Lua, which prints the seconds that each crossing takes.
 *
 * Usage: embedding [ROW ...]. Each step makes its values and converts its result, and gives the
 * number after the one that it was given. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SCHEME_ADD "(lambda (a b) (+ a b))"
#define SCHEME_FAIL "(lambda (a b) (error \"no\" a))"
#define SCHEME_LOOP                                                                                \
    "(lambda (add count) (do ((i 0 (+ i 1)) (sum 0 (add sum 1))) ((= i count) sum)))"

#define SCHEME_WIDE "(lambda (a b c d e f g h i j k l) (+ a l))"
#define SCHEME_SAME "(lambda (x) x)"
#define SCHEME_PROCEDURES SCHEME_ADD, SCHEME_FAIL, SCHEME_LOOP, SCHEME_WIDE, SCHEME_SAME
#define SCHEME_CHURN                                                                               \
    "(do ((i 0 (+ i 1)) (kept 0 (vector i i))) ((= i 1000000) (+ 1 (vector-ref kept 0))))"
#define TEXT "a line of text, of the usual length"

enum { ADD, FAIL, LOOP, WIDE, SAME, PROCEDURES };
enum { WIDTH = 12, ITEMS = 100, CHURNS = 1000000 };

static void require(bool condition)
{
    if (!condition)
        abort();
}

#if defined HOST_GUILE

#include <libguile.h>

#define HAS_UNPROTECTED
static SCM procedures[PROCEDURES], callback;

static SCM add_in_c(SCM a, SCM b)
{
    return scm_from_int64(scm_to_int64(a) + scm_to_int64(b));
}

static void open_interpreter(void)
{
    require(scm_to_int64(scm_c_eval_string("(import (scheme base)) (+ 1 2)")) == 3);
}

static void define_procedures(void)
{
    const char *sources[] = {SCHEME_PROCEDURES};
    SCM compile = scm_c_public_ref("system base compile", "compile");
    for (int i = 0; i < PROCEDURES; i++)
        procedures[i] = scm_call_1(compile, scm_c_read_string(sources[i]));
    callback = scm_c_make_gsubr("add", 2, 0, 0, (scm_t_subr)add_in_c);
    scm_c_define("one", scm_from_int64(1));
}

static int64_t call_unprotected(int which, int64_t a)
{
    return scm_to_int64(scm_call_2(procedures[which], scm_from_int64(a), scm_from_int64(1)));
}

static SCM call_body(void *data)
{
    const int64_t *arguments = data;
    return scm_call_2(procedures[arguments[0]], scm_from_int64(arguments[1]), scm_from_int64(1));
}

static SCM on_error(void *data, SCM key, SCM arguments)
{
    return SCM_BOOL_F;
}

static int64_t call(int which, int64_t a)
{
    SCM sum = scm_internal_catch(SCM_BOOL_T, call_body, (int64_t[]){which, a}, on_error, NULL);
    return scm_is_false(sum) ? a + 1 : scm_to_int64(sum);
}

static int64_t call_back(int64_t count)
{
    return scm_to_int64(scm_call_2(procedures[LOOP], callback, scm_from_int64(count)));
}

static int64_t evaluate(int64_t done)
{
    return done + scm_to_int64(scm_c_eval_string("(- (* one 3) 2)"));
}

static int64_t call_wide(int64_t done)
{
    SCM arguments[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        arguments[i] = scm_from_int64(i ? 1 : done);
    return scm_to_int64(scm_call_n(procedures[WIDE], arguments, WIDTH));
}

static int64_t pass_string(int64_t done)
{
    char *text = scm_to_utf8_string(scm_call_1(procedures[SAME], scm_from_utf8_string(TEXT)));
    done += text[0] == 'a';
    free(text);
    return done;
}

static int64_t pass_items(int64_t done)
{
    SCM items = scm_c_make_vector(ITEMS, SCM_BOOL_F);
    for (int i = 0; i < ITEMS; i++)
        SCM_SIMPLE_VECTOR_SET(items, i, scm_from_double(1. / ITEMS));
    items = scm_call_1(procedures[SAME], items);
    double sum = 0.5;
    for (int i = 0; i < ITEMS; i++)
        sum += scm_to_double(SCM_SIMPLE_VECTOR_REF(items, i));
    return done + (int64_t)sum;
}

static int64_t hold(int64_t done)
{
    scm_gc_unprotect_object(scm_gc_protect_object(procedures[ADD]));
    return done + 1;
}

static int64_t wrap_object(int64_t done)
{
    int64_t *data = malloc(sizeof *data);
    *data = done + 1;
    return *(int64_t *)scm_to_pointer(scm_from_pointer(data, free));
}

static int64_t look_up(int64_t done)
{
    return done + scm_to_int64(scm_variable_ref(scm_c_lookup("one")));
}

static int64_t define(int64_t done)
{
    scm_c_define("latest", scm_from_int64(done));
    return done + 1;
}

#elif defined HOST_LUA

#include <lauxlib.h>
#include <lualib.h>

#define HAS_UNPROTECTED
#define HAS_CLOSE
static lua_State *lua;

static int add_in_c(lua_State *state)
{
    lua_pushinteger(state, luaL_checkinteger(state, 1) + luaL_checkinteger(state, 2));
    return 1;
}

static void open_interpreter(void)
{
    lua = luaL_newstate();
    luaL_openlibs(lua);
    require(luaL_dostring(lua, "return 1 + 2") == LUA_OK && lua_tointeger(lua, -1) == 3);
    lua_settop(lua, 0);
}

static void close_interpreter(void)
{
    lua_close(lua);
}

static int free_object(lua_State *state)
{
    free(*(void **)lua_touserdata(state, 1));
    return 0;
}

/* They stay at the bottom of the stack, the quickest place to fetch them from. */
static void define_procedures(void)
{
    require(luaL_dostring(lua, "return function(a, b) return a + b end,"
                               "function(a, b) error('no') end,"
                               "function(add, count) local sum = 0;"
                               "  for i = 1, count do sum = add(sum, 1) end; return sum end,"
                               "function(a, b, c, d, e, f, g, h, i, j, k, l) return a + l end,"
                               "function(x) return x end") == 0);
    require(luaL_dostring(lua, "one = 1") == 0);
    luaL_newmetatable(lua, "thing");
    lua_pushcfunction(lua, free_object);
    lua_setfield(lua, -2, "__gc");
    lua_pop(lua, 1);
}

static inline int64_t call_either(int which, int64_t a, bool protected)
{
    lua_pushvalue(lua, 1 + which);
    lua_pushinteger(lua, a);
    lua_pushinteger(lua, 1);
    int status = protected ? lua_pcall(lua, 2, 1, 0) : (lua_call(lua, 2, 1), LUA_OK);
    int64_t sum = status == LUA_OK ? lua_tointeger(lua, -1) : a + 1;
    lua_pop(lua, 1);
    return sum;
}

#define call(which, a) call_either(which, a, true)
#define call_unprotected(which, a) call_either(which, a, false)

static int64_t call_back(int64_t count)
{
    lua_pushvalue(lua, 1 + LOOP);
    lua_pushcfunction(lua, add_in_c);
    lua_pushinteger(lua, count);
    lua_call(lua, 2, 1);
    int64_t sum = lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return sum;
}

static int64_t pop_integer(void)
{
    int64_t number = lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return number;
}

static int64_t evaluate(int64_t done)
{
    require(luaL_dostring(lua, "return one * 3 - 2") == LUA_OK);
    return done + pop_integer();
}

static int64_t call_wide(int64_t done)
{
    lua_pushvalue(lua, 1 + WIDE);
    for (int i = 0; i < WIDTH; i++)
        lua_pushinteger(lua, i ? 1 : done);
    lua_pcall(lua, WIDTH, 1, 0);
    return pop_integer();
}

static int64_t pass_string(int64_t done)
{
    lua_pushvalue(lua, 1 + SAME);
    lua_pushlstring(lua, TEXT, sizeof TEXT - 1);
    lua_pcall(lua, 1, 1, 0);
    done += lua_tostring(lua, -1)[0] == 'a';
    lua_pop(lua, 1);
    return done;
}

static int64_t pass_items(int64_t done)
{
    lua_pushvalue(lua, 1 + SAME);
    lua_createtable(lua, ITEMS, 0);
    for (int i = 1; i <= ITEMS; i++) {
        lua_pushnumber(lua, 1. / ITEMS);
        lua_rawseti(lua, -2, i);
    }
    lua_pcall(lua, 1, 1, 0);
    double sum = 0.5;
    for (int i = 1; i <= ITEMS; i++) {
        lua_rawgeti(lua, -1, i);
        sum += lua_tonumber(lua, -1);
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    return done + (int64_t)sum;
}

static int64_t hold(int64_t done)
{
    lua_pushvalue(lua, 1 + ADD);
    luaL_unref(lua, LUA_REGISTRYINDEX, luaL_ref(lua, LUA_REGISTRYINDEX));
    return done + 1;
}

static int64_t wrap_object(int64_t done)
{
    int64_t **data = lua_newuserdatauv(lua, sizeof *data, 0);
    *data = malloc(sizeof **data);
    **data = done + 1;
    luaL_setmetatable(lua, "thing");
    done = **(int64_t **)luaL_checkudata(lua, -1, "thing");
    lua_pop(lua, 1);
    return done;
}

static int64_t look_up(int64_t done)
{
    lua_getglobal(lua, "one");
    return done + pop_integer();
}

static int64_t define(int64_t done)
{
    lua_pushinteger(lua, done);
    lua_setglobal(lua, "latest");
    return done + 1;
}

static void *churn(void *unused)
{
    lua_State *own = luaL_newstate();
    require(luaL_dostring(
                own, "local kept; for i = 1, 1000000 do kept = {i, i} end; return kept[1]") == 0);
    require(lua_tointeger(own, -1) == CHURNS);
    lua_close(own);
    return unused;
}

#else

#include "../../src/weft.h"

#define HAS_CLOSE
static weft_vm *interpreter;
static weft_value procedures[PROCEDURES], callback;

static weft_status add_in_c(weft_vm *vm, int argc, const weft_value *argv, weft_value *result,
                            void *data)
{
    (void)argc, (void)data;
    int64_t a, b;
    if (weft_get_integer(vm, argv[0], &a) != WEFT_OK ||
        weft_get_integer(vm, argv[1], &b) != WEFT_OK)
        return WEFT_ERROR;
    *result = weft_new_integer(vm, a + b);
    return WEFT_OK;
}

static void open_interpreter(void)
{
    interpreter = weft_open();
    weft_value sum;
    require(weft_eval(interpreter, "(import (scheme base)) (+ 1 2)", &sum) == WEFT_OK &&
            sum == weft_new_integer(interpreter, 3));
}

static void close_interpreter(void)
{
    weft_close(interpreter);
}

static void define_procedures(void)
{
    const char *sources[] = {SCHEME_PROCEDURES};
    for (int i = 0; i < PROCEDURES; i++)
        require(weft_eval(interpreter, sources[i], &procedures[i]) == WEFT_OK);
    callback = weft_new_procedure(interpreter, &(weft_definition){"add", add_in_c, 2, 2, 0, 0}, 0);
    require(weft_eval(interpreter, "(define one 1)", NULL) == WEFT_OK);
}

static inline int64_t apply(int which, weft_value first, int64_t second, int64_t otherwise)
{
    weft_value arguments[] = {first, weft_new_integer(interpreter, second)}, sum;
    if (weft_call(interpreter, procedures[which], 2, arguments, &sum) == WEFT_OK)
        weft_get_integer(interpreter, sum, &otherwise);
    return otherwise;
}

#define call(which, a) apply(which, weft_new_integer(interpreter, a), 1, (a) + ((which) == FAIL))
#define call_back(count) apply(LOOP, callback, count, 0)

static int64_t integer_of(weft_value value)
{
    int64_t number = 0;
    require(weft_get_integer(interpreter, value, &number) == WEFT_OK);
    return number;
}

static int64_t evaluate(int64_t done)
{
    weft_value result;
    weft_eval(interpreter, "(- (* one 3) 2)", &result);
    return done + integer_of(result);
}

static int64_t call_wide(int64_t done)
{
    weft_value arguments[WIDTH], sum;
    for (int i = 0; i < WIDTH; i++)
        arguments[i] = weft_new_integer(interpreter, i ? 1 : done);
    weft_call(interpreter, procedures[WIDE], WIDTH, arguments, &sum);
    return integer_of(sum);
}

static int64_t pass_string(int64_t done)
{
    weft_value string = weft_new_string_of(interpreter, TEXT, sizeof TEXT - 1);
    const char *text;
    size_t bytes;
    weft_call(interpreter, procedures[SAME], 1, &string, &string);
    require(weft_get_string(interpreter, string, &text, &bytes) == WEFT_OK);
    return done + (text[0] == 'a');
}

static int64_t pass_items(int64_t done)
{
    weft_value given[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        given[i] = weft_new_real(interpreter, 1. / ITEMS);
    weft_value vector = weft_new_vector(interpreter, ITEMS, given);
    const weft_value *items;
    weft_call(interpreter, procedures[SAME], 1, &vector, &vector);
    require(weft_get_items(interpreter, vector, &items, NULL) == WEFT_OK);
    double sum = 0.5, item = 0;
    for (int i = 0; i < ITEMS; i++) {
        weft_get_real(interpreter, items[i], &item);
        sum += item;
    }
    return done + (int64_t)sum;
}

static int64_t hold(int64_t done)
{
    weft_drop(weft_hold(interpreter, procedures[ADD]));
    return done + 1;
}

static int64_t wrap_object(int64_t done)
{
    static const weft_object_type thing = {"thing", free};
    void *data = malloc(sizeof done);
    *(int64_t *)data = done + 1;
    weft_value object = weft_new_object(interpreter, &thing, data, sizeof done);
    require(weft_get_object(interpreter, object, &thing, &data) == WEFT_OK);
    return *(int64_t *)data;
}

static int64_t look_up(int64_t done)
{
    return done + integer_of(weft_lookup(interpreter, NULL, "one"));
}

static int64_t define(int64_t done)
{
    weft_define(interpreter, NULL, "latest", weft_new_integer(interpreter, done));
    return done + 1;
}

static void *churn(void *unused)
{
    weft_vm *own = weft_open();
    weft_value result;
    require(weft_eval(own, SCHEME_CHURN, &result) == WEFT_OK &&
            result == weft_new_integer(own, CHURNS));
    weft_close(own);
    return unused;
}

#endif

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#ifdef HAS_CLOSE
static int64_t churn_on_two_threads(void)
{
    pthread_t other;
    require(pthread_create(&other, NULL, churn, NULL) == 0);
    churn(NULL);
    pthread_join(other, NULL);
    return 2 * (int64_t)CHURNS;
}
#endif

static bool is_wanted(char **rows, const char *name)
{
    bool wanted = !*rows;
    for (; *rows; rows++)
        wanted |= !strcmp(*rows, name);
    return wanted;
}

/* STEP, which adds to `done', is repeated until that is COUNT. */
#define TIME(name, count, step)                                                                    \
    do {                                                                                           \
        if (strcmp(name, "first") != 0 && !is_wanted(argv + 1, name))                              \
            break;                                                                                 \
        int64_t done = 0;                                                                          \
        double start = cpu_seconds();                                                              \
        while (done < (count))                                                                     \
            (step);                                                                                \
        printf("%s %g\n", name, (cpu_seconds() - start) / (double)done);                           \
    } while (0)

int main(int argc, char **argv)
{
    (void)argc;
#ifdef HOST_GUILE
    double origin = cpu_seconds();
    scm_init_guile();
    double bare = cpu_seconds() - origin;
    open_interpreter();
    printf("first %g\nbare %g\n", cpu_seconds() - origin, bare);
#else
    TIME("first", 1, (open_interpreter(), done++));
#endif
    define_procedures();
    TIME("call", 1000000, done = call(ADD, done));
#ifdef HAS_UNPROTECTED
    TIME("unprotected", 1000000, done = call_unprotected(ADD, done));
#endif
    TIME("callback", 3000000, done = call_back(3000000));
    TIME("error", 20000, done = call(FAIL, done));
    TIME("eval", 20000, done = evaluate(done));
    TIME("wide", 500000, done = call_wide(done));
    TIME("string", 300000, done = pass_string(done));
    TIME("items", 30000, done = pass_items(done));
    TIME("hold", 500000, done = hold(done));
    TIME("object", 200000, done = wrap_object(done));
    TIME("lookup", 500000, done = look_up(done));
    TIME("define", 500000, done = define(done));
#ifdef HAS_CLOSE
    TIME("threads", 1, done = churn_on_two_threads());
    TIME("further", 1000, (close_interpreter(), open_interpreter(), done++));
#endif
    return 0;
}

"""libweft as a linker sees it, weft.h as compilers see it, and extensions."""

import pathlib
import re
import shutil
import tempfile

import check
from support.installing import run, skip_if_sanitized

scratch_folder = tempfile.TemporaryDirectory()
scratch = pathlib.Path(scratch_folder.name)
LIBRARY = check.BUILD / "libweft.so"
HEADER = (check.ROOT / "src/weft.h").read_text()
shutil.copy(check.ROOT / "src/weft.h", scratch)


def symbols(*arguments):
    return {line.split()[0].split("@")[0] for line in run("nm", "-P", *arguments).splitlines()
            if len(line.split()) > 1}


def build(name, text, *options, compiler="cc"):
    (scratch / name).write_text(text)
    output = scratch / name.rpartition(".")[0]
    run(compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{scratch}", scratch / name,
        *options, "-o", f"{output}.so" if "-shared" in options else output)
    return output


def extension(name, body):
    build(f"{name}.c", "#include <weft.h>\n" + body, "-shared", "-fPIC")


def test_extensions():
    ran = check.weft("-I", check.BUILD / "docs/examples", "-p",
                     '(import (checksum)) (adler-32 (string->utf8 "Wikipedia"))')
    check.equal("the command imports the example", f"{0x11E60398}\n", ran.stdout)
    opener = "weft_status weft_extension_open(weft_vm *vm, const char *library)"
    (scratch / "deep").mkdir()
    extension("deep/name", opener + '{ return weft_define(vm, library, "name", '
                                    "weft_new_string(vm, library)); }")
    ran = check.weft("-p", "(import (deep name)) name", cwd=scratch)
    check.equal("one in the current folder is told its name", '"(deep name)"\n', ran.stdout)

    extension("failing", opener + '{ weft_define(vm, library, "x", WEFT_NIL); '
                                  'return weft_fail(vm, "no %s", "licence"); }')
    extension("idle", opener + "{ (void)vm, (void)library; return WEFT_OK; }")
    extension("plain", "int unrelated;")
    (scratch / "text.so").write_text("not a shared object\n")
    for name, part in dict(failing="no licence", idle="does not define the library",
                           plain="no weft_extension_open", text="cannot load").items():
        ran = check.weft("-e", f"(guard (e (#t #f)) (environment '({name}))) (import ({name}))",
                         cwd=scratch)
        check.that(f"the {name} extension is an error, each time",
                   ran.returncode == 70 and part in ran.stderr, ran.stderr)


def test_symbols():
    declared = set(re.findall(r"^WEFT_API [^(]*\b(weft_\w+)\(", HEADER, re.MULTILINE))
    declared.remove("weft_extension_open")
    check.equal("the shared library exports what weft.h declares", set(),
                declared ^ symbols("-D", "--defined-only", LIBRARY))
    check.equal("so does the static one", set(),
                declared ^ symbols("-g", "--defined-only", check.BUILD / "libweft.a"))
    check.equal("the command has it all for extensions", set(), declared - symbols("-D", check.WEFT))
    rude = set("""exit _exit _Exit abort __assert_fail raise printf __printf_chk puts perror signal
        setlocale __gmp_set_memory_functions setenv putenv chdir umask rand srand strtok""".split())
    for path in (LIBRARY, *(check.BUILD / "plugins").glob("cuda*.so")):
        check.equal(f"{path.name} takes nothing over", set(), rude & symbols("-D", "-u", path))


def test_languages():
    link = [f"-L{check.BUILD}", "-lweft", f"-Wl,-rpath,{check.BUILD}"]
    program = build("old.c", "#include <weft.h>\nint main(void) { return weft_close(weft_open()); }",
                    "-std=c99", *link)
    run(program)
    host, *fragments = re.findall(r"```c\n(.*?)```", (check.ROOT / "docs/embedding.md").read_text(), re.S)
    program = build("manual.c", host, *link)
    check.equal("the manual's first host", "666666166\n", run(program, env={"WEFT_DEVICE": "cpu"}))
    functions, brace, statements = "".join(fragments).rpartition("\n}\n")
    program = build("fragments.c", f"""#include <stddef.h>\n#include <weft.h>\n{functions}{brace}
        int main(void) {{
            weft_vm *vm = weft_open();
            {statements}
            weft_value value;
            double real = 0;
            weft_eval(vm, "(import (app tools)) (twice sqrt 16.)", &value);
            weft_get_real(vm, value, &real);
            return real != 2 || weft_eval(vm, "(import (scheme file))", NULL) != WEFT_ERROR || weft_close(vm);
        }}""", "-Wno-unused-parameter", *link)
    run(program)
    program = build("host.cpp", """
        #include <weft.h>
        #include <cstdio>
        #include <memory>
        struct Guard { ~Guard() { std::puts("unwound"); } };
        int main() {
            std::unique_ptr<weft_vm, decltype(&weft_close)> vm(weft_open(), weft_close);
            weft_definition guarded = {"guarded",
                [](weft_vm *inner, int, const weft_value *argv, weft_value *result, void *) {
                    Guard guard;
                    return weft_call(inner, argv[0], 0, nullptr, result);
                }, 1, 1, nullptr, nullptr};
            weft_define_procedures(vm.get(), nullptr, &guarded, 1, nullptr);
            return weft_eval(vm.get(), "(display (call/cc (lambda (k) (guarded (lambda () (k 7))))))",
                             nullptr);
        }""", "-std=c++11", *link, compiler="c++")
    check.equal("C++ destructors run when Scheme jumps past them", "unwound\n7", run(program))


def test_unloading():
    program = build("unload.c", r"""
        #include <dlfcn.h>
        #include <pthread.h>
        #include <weft.h>
        #define FIND(name) __typeof__(&name) name##_; *(void **)&name##_ = dlsym(library, #name)
        static void *use(void *path) {
            void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
            FIND(weft_open); FIND(weft_eval); FIND(weft_close);
            weft_vm *vm = weft_open_();
            weft_eval_(vm, "(collect-garbage) (display 'used)", 0);
            weft_close_(vm);
            dlclose(library);
            return 0;
        }
        int main(int argc, char **argv) {
            pthread_t thread;
            for (int i = 0; i < argc; i++)
                if (pthread_create(&thread, 0, use, argv[1]) || pthread_join(thread, 0))
                    return 1;
        }""", "-pthread", "-ldl")
    check.equal("threads load it, close it and end", "usedused", run(program, LIBRARY))


def test_roots():
    """A library's globals keep values alive, unless it is one of the large ones that hold none."""
    program = build("roots.c", r"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <weft.h>
        static int destroyed;
        static void destroy(void *data) { (void)data; destroyed++; }
        int main(int argc, char **argv) {
            static const weft_object_type type = {"counted", destroy};
            weft_vm *vm = weft_open();
            weft_value *slots = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "slots");
            for (int i = 0; i < 100; i++)
                slots[i] = weft_new_object(vm, &type, &destroyed, 0);
            weft_collect_garbage(vm);
            printf("%d", destroyed);
        }""", f"-L{check.BUILD}", "-lweft", f"-Wl,-rpath,{check.BUILD}", "-ldl")
    for name in ("libhost", "libcublas_stand_in"):
        extension(name, "weft_value slots[100];")
    check.equal("a host's library is scanned", "0", run(program, scratch / "libhost.so"))
    check.that("CUDA's are not", int(run(program, scratch / "libcublas_stand_in.so")) > 90)


test_extensions()
skip_if_sanitized()
test_symbols()
test_languages()
test_unloading()
test_roots()
check.report()

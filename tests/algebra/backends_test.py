"""What is loaded when, and OpenCL without a platform, without f64 and with a faulty kernel."""

import os
import pathlib
import subprocess
import tempfile

import check

os.environ.pop("WEFT_DEVICE", None)
folder = tempfile.TemporaryDirectory()
scratch = pathlib.Path(folder.name)
MAPPED = (
    """(call-with-input-file "/proc/self/maps" (lambda (in) (display (read-string 1000000 in))))"""
)
HEAVY = [
    "lapack.so",
    "pocketfft",
    "vkfft",
    "cuda_algebra",
    "openblas",
    "clblast",
    "libOpenCL",
    "pocl",
]
IDENTITY = "(list->array '((1 0) (0 1)) 'type 'f32)"


def loaded_by(expression, *options):
    process = check.weft(*options, "-e", f"(begin {expression} {MAPPED})")
    check.equal(expression, (0, ""), (process.returncode, process.stderr))
    return [name for name in HEAVY if name in process.stdout]


cpu = ("--device", "cpu")
check.equal("naming loads nothing", [], loaded_by("(list fft svd conjugate-gradient)"))
check.equal("fft", ["pocketfft"], loaded_by(f"(fft {IDENTITY})", *cpu))
check.equal("svd", ["lapack.so", "openblas"], loaded_by(f"(svd {IDENTITY})", *cpu))
check.equal("sparse", [], loaded_by(f"(sparse-matmul (array->sparse {IDENTITY}) {IDENTITY})", *cpu))

listing = check.weft("--devices").stdout
default = next(line for line in listing.splitlines() if "(default)" in line)
check.that("PoCL is never the default", "Portable Computing Language" not in default, default)
if default.startswith("cuda") or not any(
    map(os.path.exists, ["/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/nvidiactl"])
):
    check.equal("the default device does not load OpenCL", [], loaded_by(IDENTITY))

no_platform = {"OCL_ICD_VENDORS": str(scratch), "OCL_ICD_FILENAMES": ""}
process = check.weft("--device", "opencl", "-e", IDENTITY, env=no_platform)
check.that(
    "no platform is an error",
    process.returncode != 0 and "opencl" in process.stderr.lower(),
    process.stderr,
)
check.that("and lists no device", "opencl" not in check.weft("--devices", env=no_platform).stdout)

if "opencl:0" not in listing:
    check.skip("there is no OpenCL device")
    check.report()
opencl = ("--device", "opencl")
check.that(
    "a small product needs no CLBlast",
    "clblast" not in loaded_by(f"(array-matmul {IDENTITY} {IDENTITY})", *opencl),
)
process = check.weft(
    *opencl, "-e", """(source-kernel "__kernel void k() {\n missing; }" "k" '())"""
)
check.that(
    "the build log has the name and the line",
    "missing" in process.stderr and ":2:" in process.stderr,
    process.stderr,
)

LARGE_PRODUCT = """
(let* ((numbers (lambda (shape) (random-uniform shape 'type 'f32 'device 'cpu)))
       (a (array-transpose (numbers '(540 520))))
       (b (numbers '(540 500)))
       (c (make-array '(520 500) 'type 'f32 'fill +nan.0)))
  (array-matmul! c (array-transpose (array->device (array-transpose a))) (array->device b))
  (parameterize ((current-device (device 'cpu)))
    (unless (< (array-max (array-map abs (array- (array->host c) (array-matmul a b)))) 1e-3)
      (error "the products differ"))))"""
check.that("a large one uses it", "clblast" in loaded_by(LARGE_PRODUCT, *opencl))

# A library that stands between the plugin and the loader, and denies that any device has f64.
(scratch / "single.c").write_text(
    """#include <dlfcn.h>
    #include <stddef.h>
    #include <string.h>
    int clGetDeviceInfo(void *device, unsigned key, size_t size, void *value, size_t *used) {
        __typeof__(clGetDeviceInfo) *real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clGetDeviceInfo");
        int code = real(device, key, size, value, used);
        if (key == 0x1032 /* CL_DEVICE_DOUBLE_FP_CONFIG */ && value) memset(value, 0, size);
        return code;
    }"""
)
subprocess.run(
    ["cc", "-shared", "-fPIC", scratch / "single.c", "-o", scratch / "single.so", "-ldl"],
    check=True,
)
single = {
    "LD_PRELOAD": str(scratch / "single.so"),
    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
}
check.contains("the listing tells", check.weft("--devices", env=single).stdout, "no f64")
for expression in [
    "(make-array 3)",
    "(array->device (make-array 3 'type 'c128 'device 'cpu))",
    f"(array-map (lambda (x) (->f32 (sqrt (->f64 x)))) {IDENTITY})",
]:
    check.contains(
        expression, check.weft(*opencl, "-e", expression, env=single).stderr, "has no f64"
    )
for expression, expected in [
    (f"(array-sum (array+ {IDENTITY} 0.5))", "4.0"),
    (
        f"(array-ref (sparse-matmul (array->sparse {IDENTITY}) (matrix-inverse {IDENTITY})) 1 1)",
        "1.0",
    ),
    (f"(array-ref (conjugate-gradient {IDENTITY} (make-array 2 'type 'f32 'fill 3)) 1)", "3.0"),
    (
        "(let ((i (make-array 40000 'type 's32)) (v (make-array 40000 'type 'f32 'fill 1)))"
        "  (array-ref (sparse->array (triplets->sparse '(1 1) i i v)) 0 0))",
        "40000.0",
    ),
]:
    process = check.weft(*opencl, "-p", expression, env=single)
    check.equal(
        f"f32 still works: {expression}", (expected, ""), (process.stdout.strip(), process.stderr)
    )
check.report()

;;; (weft kernel dialects): all that differs between C, CUDA C and OpenCL C.
;;;
;;; A helper's text is included only in kernels that use it.
(define-library (weft kernel dialects)
  (export find-dialect with-polls dialect-ref dialect-helper math-functions)
  (import (scheme base))
  (begin
    ;; Name, number of arguments, and the first glibc 2.x with a vector version.
    (define math-functions
      '((sqrt 1 #f) (fabs 1 #f) (floor 1 #f) (ceil 1 #f) (trunc 1 #f) (rint 1 #f) (fma 3 #f)
        (copysign 2 #f) (fmod 2 #f) (lgamma 1 #f) (exp 1 22) (log 1 22) (sin 1 22) (cos 1 22)
        (pow 2 22) (tan 1 35) (asin 1 35) (acos 1 35) (atan 1 35) (atan2 2 35) (sinh 1 35)
        (cosh 1 35) (tanh 1 35) (asinh 1 35) (acosh 1 35) (atanh 1 35) (erf 1 35) (erfc 1 35)
        (log1p 1 35) (expm1 1 35) (cbrt 1 35) (hypot 2 35)))

    (define c
      '((integer-64 . "long long")
        (f32-suffix . "f")
        (declares-math? . #t)
        ;; Clamping before the conversion takes a third of the time, where the limits are exact.
        (saturations
         (s32 . "sizeof $0 == 8 ? (s32)CLAMP($0 == $0 ? $0 : 0, weft_limits_f64, 0) : $0 >= $1 ? $2 : $0 > $3 ? (s32)$0 : $0 == $0 ? $4 : 0")
         (u8 . "(u8)(sizeof $0 == 8 ? (s32)CLAMP($0, weft_limits_f64, 2) : (s32)CLAMP($0, weft_limits_f32, 0))"))
        ;; gcc does not vectorise a chain of the usual forms. Adding -0 changes no number.
        (float-min . "($0 < $1 ? $0 : $1) + ($0 != $0 ? $0 : ($T)-0.0)")
        (float-max . "($0 > $1 ? $0 : $1) + ($0 != $0 ? $0 : ($T)-0.0)")
        (polls? . #t)
        (poll . "if ($0*stops != seen) return;")
        (claim-fault . "__sync_val_compare_and_swap")
        (preamble
         "typedef _Bool bool;"
         "#define FUNCTION static inline __attribute__((always_inline))"
         "#define GLOBAL"
         "#define RESTRICT __restrict__"
         "#define INFINITY __builtin_inff()"
         "#define NAN __builtin_nanf(\"\")")
        (helpers
         (math
          "#include <features.h>"
          "#if defined __x86_64__ && defined __GLIBC__ && !defined __clang__"
          "#define SINCE_22 __attribute__((const, simd(\"notinbranch\")))"
          "#else"
          "#define SINCE_22 __attribute__((const))"
          "#endif"
          "#if __GLIBC_MINOR__ >= 35"
          "#define SINCE_35 SINCE_22"
          "#else"
          "#define SINCE_35 __attribute__((const))"
          "#endif")
         ;; Under its own name, gcc would merge it with sin into a call that has no vector version.
         (cos
          "SINCE_22 f32 cosine_f32(f32) __asm__(\"cosf\");"
          "SINCE_22 f64 cosine_f64(f64) __asm__(\"cos\");"
          "#define cosf cosine_f32"
          "#define cos cosine_f64")
         (popcount "#define POPCOUNT __builtin_popcountll")
         ;; gcc uses its min and max instructions only if it cannot see the limits.
         (saturate
          "#define OPAQUE __attribute__((weak, visibility(\"hidden\"))) const"
          "OPAQUE f64 weft_limits_f64[] = {-2147483648.0, 2147483647.0, 0, 255};"
          "OPAQUE f32 weft_limits_f32[] = {0, 255};"
          "#define CLAMP(x, limits, k) ({ __auto_type low = limits[k]; __auto_type high = limits[k + 1]; __auto_type y = (x) > low ? (x) : low; y < high ? y : high; })")
         (atomic-integer
          "FUNCTION $T atomic_add_$T($T *place, $T amount) {"
          "return __atomic_fetch_add(place, amount, __ATOMIC_RELAXED);"
          "}")
         (atomic-float
          "FUNCTION $T atomic_add_$T($T *place, $T amount) {"
          "$T old, sum;"
          "__atomic_load(place, &old, __ATOMIC_RELAXED);"
          "do {"
          "sum = old + amount;"
          "} while (!__atomic_compare_exchange(place, &old, &sum, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED));"
          "return old;"
          "}"))))

    (define cuda
      '((integer-64 . "long long")
        (f32-suffix . "f")
        (claim-fault . "atomicCAS")
        ;; The count of stops is on the host, so it is read rarely, and the turns of counted loops must
        ;; bring that nearer too. The site is WEFT_FAULT_STOPPED.
        (poll . "if ((++turns & 32767) == 0 && *stops != seen) return report_fault(faults, slot, 1 << 31, 0, 0, 0);")
        (poll-state . "u32 turns = 0;")
        (poll-faults? . #t)
        ;; Left to itself, the compiler multiplies all 64 bits.
        (product-of-words . "(u64)__umulhi($0, $1) << 32 | (u32)$0 * (u32)$1")
        ;; It reduces the angle once for both.
        (sine-and-cosine . "sincos$F($0, &$1, &$2);")
        ;; The hardware saturates, which saves two branches.
        (saturations
         (s32 . "$0 == $0 ? (sizeof $0 == 4 ? __float2int_rz($0) : __double2int_rz($0)) : 0"))
        (preamble
         "#define FUNCTION static __device__ __forceinline__"
         "#define KERNEL extern \"C\" __global__ void __launch_bounds__(256)"
         "#define GLOBAL"
         "#define RESTRICT __restrict__"
         "#define SHARED __shared__"
         "#define ALIGNED(bytes) __align__(bytes)"
         "#define ASSUME_ALIGNED(at, bytes) at = (decltype(at + 0))__builtin_assume_aligned(at, bytes)"
         "#define BARRIER() __syncthreads()"
         "#define WARP_BARRIER() __syncwarp()"
         "#define BARRIER_AMONG(threads) if (threads <= 32) WARP_BARRIER(); else BARRIER()"
         "#if __CUDA_ARCH__ >= 900"
         "#define AWAIT_EARLIER_WORK() asm volatile(\"griddepcontrol.wait;\" ::: \"memory\")"
         "#else"
         "#define AWAIT_EARLIER_WORK()"
         "#endif"
         "#define THREAD ((s32)threadIdx.x)"
         "#define THREADS ((s32)blockDim.x)"
         "#define BLOCK(axis) (axis ? blockIdx.y : blockIdx.x)"
         "#define MULTIPLY_HIGH __umulhi"
         "#define INFINITY __int_as_float(0x7f800000)"
         "#define NAN __int_as_float(0x7fc00000)")
        (helpers
         (popcount "#define POPCOUNT __popcll")
         (atomic-integer "#define atomic_add_$T(place, amount) ($T)atomicAdd(($U *)(place), ($U)(amount))")
         (atomic-float "#define atomic_add_$T atomicAdd"))))

    (define opencl
      '((integer-64 . "long")
        (f32-suffix . "")
        (claim-fault . "atomic_cmpxchg")
        (separate-offsets? . #t)
        (preamble
         "#define FUNCTION static inline"
         "#define KERNEL __kernel void"
         "#define GLOBAL __global"
         "#define RESTRICT restrict"
         "#define SHARED __local"
         "#define ALIGNED(bytes) __attribute__((aligned(bytes)))"
         "#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)"
         "#define WARP_BARRIER() BARRIER()"
         "#define BARRIER_AMONG(threads) BARRIER()"
         "#define AWAIT_EARLIER_WORK()"
         "#define THREAD ((s32)get_local_id(0))"
         "#define THREADS ((s32)get_local_size(0))"
         "#define BLOCK(axis) get_group_id(axis)"
         "#define MULTIPLY_HIGH mul_hi"
         "#define ADD_32 atomic_add"
         "#define ADD_64 atom_add"
         "#define EXCHANGE_32 atomic_cmpxchg"
         "#define EXCHANGE_64 atom_cmpxchg")
        (helpers
         (popcount "#define POPCOUNT popcount")
         (atomic-64 "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable")
         (atomic-integer "#define atomic_add_$T ADD_$B")
         (atomic-float
          "FUNCTION $T atomic_add_$T(GLOBAL $T *place, $T amount) {"
          "union { $T number; $U bits; } old, sum;"
          "$U seen = *(volatile GLOBAL $U *)place;"
          "do {"
          "old.bits = seen;"
          "sum.number = old.number + amount;"
          "seen = EXCHANGE_$B((volatile GLOBAL $U *)place, old.bits, sum.bits);"
          "} while (seen != old.bits);"
          "return old.number;"
          "}"))))

    (define (find-dialect kind f64?)
      "Return the dialect for a KIND of device. Without F64?, weak reals are single precision."
      (cons (cons 'real (if f64? 'f64 'f32))
            (case kind ((cpu) c) ((cuda) cuda) ((opencl) opencl)
              (else (error "kernel-source: unknown dialect; use cpu, cuda or opencl" kind)))))

    (define (with-polls dialect) (cons '(polls? . #t) dialect))

    (define (dialect-ref dialect key)
      (let ((entry (assq key dialect)))
        (and entry (cdr entry))))

    (define (dialect-helper dialect name)
      (or (dialect-ref (dialect-ref dialect 'helpers) name) '()))))

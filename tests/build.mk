# `make test` builds and runs the suite. TESTS=port chooses the tests with that in their path.

.PHONY: bench test test-cuda-memory test-programs

# Other build.mk files add to C_TESTS after this one has been read.
.SECONDEXPANSION:
test-programs: all $$(C_TESTS)

test: test-programs
	@tests/run --build $(BUILD) $(TESTS)

# Tests provoke errors from the driver on purpose, and many never start CUDA.
CUDA_SANITIZER := compute-sanitizer --target-processes all --error-exitcode 9 --report-api-errors no \
	--require-cuda-init no --padding 256
test-cuda-memory: test-programs
	@WEFT_EXACT_BUFFERS=1 tests/run --build $(BUILD) --device cuda:0 --under '$(CUDA_SANITIZER)' $(TESTS)

# Every benchmark, each beside its peers. PYTHON needs NumPy, SciPy and pandas, and for the GPU rows
# PyTorch, CuPy and JAX.
PYTHON ?= python3
bench: all
	@for bench in tests/bench/*.py; do \
		echo "== $$bench"; WEFT_BUILD=$(abspath $(BUILD)) $(PYTHON) $$bench || failed=1; \
	done; [ -z "$$failed" ]

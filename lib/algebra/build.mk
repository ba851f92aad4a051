# Dense algebra, Fourier transforms and sparse products. Each plugin is built where the headers of
# its library are installed; LAPACK needs none.

LIBRARY_SOURCES += $(wildcard lib/algebra/*.c)
$(BUILD)/lib/algebra/dense.o: WEFT_CFLAGS += -O3

PLUGINS += $(BUILD)/plugins/lapack.so
$(BUILD)/plugins/lapack.so: $(BUILD)/lib/algebra/lapack/lapack.o
	@mkdir -p $(@D)
	$(CC) -shared $(WEFT_LDFLAGS) $^ -ldl -o $@

# Debian 12 and Ubuntu 24.04 ship pocketfft's one header inside gemmi-dev.
POCKETFFT_HEADER ?= $(firstword $(wildcard $(foreach folder,/usr/local/include /usr/include \
	/usr/include/pocketfft /usr/include/gemmi/third_party,$(folder)/pocketfft_hdronly.h)))
ifneq ($(POCKETFFT_HEADER),)
PLUGINS += $(BUILD)/plugins/pocketfft.so
ifeq ($(shell uname -m),x86_64)
PLUGINS += $(BUILD)/plugins/pocketfft_avx2.so
endif
endif

$(BUILD)/lib/algebra/pocketfft/transform.o: WEFT_CFLAGS += -fcx-limited-range
$(BUILD)/lib/algebra/pocketfft/pocketfft_avx2.o: INSTRUCTIONS := -mavx2 -mfma
POCKETFFT_PASSES := $(addprefix $(BUILD)/lib/algebra/pocketfft/,pocketfft.o pocketfft_avx2.o)
$(POCKETFFT_PASSES): lib/algebra/pocketfft/pass.cpp lib/algebra/pocketfft/pass.h
	@mkdir -p $(@D)
	$(CC) -std=c++14 -I. -isystem $(dir $(POCKETFFT_HEADER)) -Wall -Wextra -fPIC \
		-fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -O3 -g0 $(INSTRUCTIONS) -c $< -o $@

$(BUILD)/plugins/pocketfft.so $(BUILD)/plugins/pocketfft_avx2.so: $(BUILD)/plugins/%.so: \
		$(BUILD)/lib/algebra/pocketfft/%.o $(BUILD)/lib/algebra/pocketfft/transform.o
	@mkdir -p $(@D)
	$(CC) -shared $(WEFT_LDFLAGS) $^ -lstdc++ -lm -o $@

ifneq ($(and $(wildcard /usr/include/vkFFT.h),$(wildcard /usr/include/CL/cl.h)),)
PLUGINS += $(BUILD)/plugins/vkfft.so
endif

# VkFFT's host code only writes kernels, and takes minutes to optimize.
$(BUILD)/lib/algebra/vkfft/transform.o: WEFT_CFLAGS += -O0 -g0 -fno-sanitize=all -Wno-unused-value
$(BUILD)/plugins/vkfft.so: $(BUILD)/lib/algebra/vkfft/transform.o
	@mkdir -p $(@D)
	$(CC) -shared $(WEFT_LDFLAGS) $^ -lOpenCL -lm -o $@

CUSOLVER_HEADER ?= $(firstword $(wildcard $(foreach folder,$(CUDA_HOME) /usr/local/cuda /usr, \
	$(folder)/include/cusolverDn.h)))
ifneq ($(CUSOLVER_HEADER),)
PLUGINS += $(BUILD)/plugins/cuda_algebra.so
endif

$(BUILD)/lib/algebra/cuda/%.o: WEFT_CFLAGS += -idirafter $(dir $(CUSOLVER_HEADER))
$(BUILD)/plugins/cuda_algebra.so: $(call objects,$(wildcard lib/algebra/cuda/*.c))
	@mkdir -p $(@D)
	$(CC) -shared $(WEFT_LDFLAGS) $^ -ldl -o $@

# The runtime's CPU back end is part of the library. The CUDA plugin needs only the toolkit's headers.

RUNTIME_SOURCES := $(wildcard lib/*.c lib/cpu/*.c)
LIBRARY_SOURCES += $(wildcard lib/cpu/*.c)

# Loops over elements, which -O2 alone leaves scalar.
$(call objects,lib/cpu/plane.c lib/vector.c): WEFT_CFLAGS += -O3

CUDA_INCLUDE ?= $(patsubst %/cublas_v2.h,%,$(firstword $(wildcard $(addsuffix /include/cublas_v2.h, \
	$(CUDA_HOME) $(CUDA_PATH) /usr/local/cuda /opt/cuda /usr))))
CUDA_SOURCES := $(wildcard lib/cuda/*.c)

ifneq ($(and $(CUDA_INCLUDE),$(CUDA_SOURCES)),)
PLUGINS += $(BUILD)/plugins/cuda.so
CUDA_CFLAGS := $(if $(filter /usr/include,$(CUDA_INCLUDE)),,-isystem $(CUDA_INCLUDE))

$(call objects,$(CUDA_SOURCES)): WEFT_CFLAGS += $(CUDA_CFLAGS)

$(BUILD)/plugins/cuda.so: $(call objects,$(CUDA_SOURCES))
	@mkdir -p $(@D)
	$(CC) -shared $(WEFT_LDFLAGS) $^ -ldl -o $@
endif

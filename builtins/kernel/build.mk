# These have loops that need the vectoriser, or to be unrolled completely.
$(addprefix $(BUILD)/builtins/kernel/,map_driver.o reduction_driver.o extremum.o philox.o quicksort.o sort.o): WEFT_CFLAGS += -O3

# BLAS fuses its multiply-adds too.
$(BUILD)/lib/cpu/product.o: WEFT_CFLAGS += -ffp-contract=fast

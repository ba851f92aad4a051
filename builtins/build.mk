# Their loops over characters and numbers are written to be vectorized.
$(call objects,src/text.c src/utf8.c builtins/characters.c builtins/strings.c builtins/array/convert.c): WEFT_CFLAGS += -O3

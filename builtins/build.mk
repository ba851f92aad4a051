# Their loops over characters are written to be vectorized.
$(call objects,src/text.c src/utf8.c builtins/characters.c builtins/strings.c): WEFT_CFLAGS += -O3

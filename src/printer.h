/* printer.h: data to text. */
#ifndef WEFT_PRINTER_H
#define WEFT_PRINTER_H

#include "src/port.h"

typedef enum weft_print_style {
    WEFT_PRINT_DISPLAY,
    WEFT_PRINT_WRITE,  /* labels only where there are cycles, as with `display' */
    WEFT_PRINT_SHARED, /* labels on everything shared */
    WEFT_PRINT_SIMPLE, /* no labels */
} weft_print_style;

void weft_print(weft_vm *vm, weft_port *port, weft_value value, weft_print_style style);

/* The whole of VALUE as UTF-8 in collected memory. */
const char *weft_print_to_text(weft_vm *vm, weft_value value, weft_print_style style);

/* VALUE as `write' shows it, cut with "..." after about LIMIT bytes, in collected memory. It takes
 * bounded time on any data, and foreign objects are described briefly. */
const char *weft_write_briefly(weft_vm *vm, weft_value value, size_t limit);
/* The same with datum labels, and with numbers and foreign objects in full. */
const char *weft_write_start(weft_vm *vm, weft_value value, size_t limit);

#endif

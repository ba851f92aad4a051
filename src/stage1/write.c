/* write.c: encoding libraries as an image. */
#include "src/stage1/write.h"

#include "src/compile/tree.h"
#include "src/expand/syntax.h"
#include "src/image/format.h"
#include "src/number.h"
#include "src/text.h"

#include <stdlib.h>

typedef struct encoder {
    weft_image_writer *writer;
    weft_vm *vm;
    weft_byte_run out;
    bool in_ir;
} encoder;

static void write_datum(encoder *out, weft_value datum);

static void put_bytes(weft_vm *vm, weft_byte_run *run, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        WEFT_PUSH(vm, run->bytes, run->count, ((const unsigned char *)bytes)[i]);
}

uint32_t weft_image_append(weft_image_writer *writer, const void *bytes, size_t count)
{
    put_bytes(writer->vm, &writer->image, "\0\0\0", -writer->image.count % 4);
    size_t offset = writer->image.count;
    put_bytes(writer->vm, &writer->image, bytes, count);
    return (uint32_t)offset;
}

uint32_t weft_image_number(weft_image_writer *writer, weft_value datum)
{
    if (weft_table_get(&writer->numbers, datum) == WEFT_UNBOUND) {
        weft_table_put(writer->vm, &writer->numbers, datum,
                       weft_fixnum((int64_t)writer->shared_count));
        WEFT_PUSH(writer->vm, writer->shared, writer->shared_count, datum);
    }
    return (uint32_t)weft_fixnum_value(weft_table_get(&writer->numbers, datum));
}

static void write_number(encoder *out, uint64_t number)
{
    do {
        unsigned char byte = (number & 0x7f) | (number > 0x7f ? 0x80 : 0);
        put_bytes(out->vm, &out->out, &byte, 1);
    } while (number >>= 7);
}

static void write_text(encoder *out, weft_image_tag tag, const char *text, size_t bytes)
{
    write_number(out, tag);
    write_number(out, bytes);
    put_bytes(out->vm, &out->out, text, bytes);
}

static void write_position(encoder *out, weft_position position)
{
    const char *path = weft_position_path(out->vm, position);
    if (!path) {
        write_datum(out, WEFT_NO_POSITION);
        return;
    }
    write_number(out, WEFT_IMAGE_POSITION);
    write_datum(out, weft_intern(out->vm, path));
    write_number(out, weft_position_line(position));
    write_number(out, weft_position_column(position));
}

/* In IR, a list whose head is `const' holds a datum. Elsewhere a fixnum is a variable, or, when it
 * has a file's number in it, a position. */
static void write_list(encoder *out, weft_value list)
{
    bool was_in_ir = out->in_ir;
    out->in_ir &= weft_car(list) != weft_intern(out->vm, "const");
    size_t count = 0;
    for (weft_value rest = list; weft_is_pair(rest); rest = weft_cdr(rest))
        count++;
    write_number(out, WEFT_IMAGE_LIST);
    write_number(out, count);
    for (; weft_is_pair(list); list = weft_cdr(list)) {
        weft_value item = weft_car(list);
        if (out->in_ir && weft_is_fixnum(item) && weft_position_file(item))
            write_position(out, item);
        else
            write_datum(out, item);
    }
    write_datum(out, list);
    out->in_ir = was_in_ir;
}

static void write_instruction(encoder *out, const weft_instruction *instruction)
{
    unsigned char head[] = {instruction->operation,
                            instruction->flags & (WEFT_FLAG_CONSTANT | WEFT_FLAG_IF_TRUE)};
    put_bytes(out->vm, &out->out, head, sizeof head);
    write_number(out, instruction->a);
    write_number(out, instruction->b);
    write_number(out, instruction->c);
    switch (weft_image_operand_of(instruction)) {
    case WEFT_K_NUMBER: write_number(out, instruction->k); break;
    case WEFT_K_VALUE: write_datum(out, instruction->k); break;
    case WEFT_K_OBJECT: write_datum(out, instruction->k + WEFT_TAG_OBJECT); break;
    case WEFT_K_PRIMITIVE: {
        weft_value name = weft_intern(out->vm, ((const weft_primitive *)instruction->k)->name);
        write_datum(
            out,
            WEFT_AS(weft_cell, weft_library_export(out->vm, out->vm->primitives, name))->value);
        break;
    }
    case WEFT_K_RETURN:
    case WEFT_K_NOTHING: break;
    }
}

static uint32_t append_datum(const encoder *out, weft_value datum, bool is_ir)
{
    encoder apart = {.writer = out->writer, .vm = out->vm, .in_ir = is_ir};
    write_datum(&apart, datum);
    return weft_image_append(out->writer, apart.out.bytes, apart.out.count);
}

/* What stands for DATUM until weft_image_force. */
static weft_value defer(const encoder *out, weft_value datum)
{
    bool bulky = weft_is_pair(datum) || weft_has_type(datum, WEFT_STRING);
    return bulky ? weft_fixnum(append_datum(out, datum, false)) : datum;
}

static uint32_t append_captures(encoder *out, const weft_code *code)
{
    size_t bytes = code->capture_count * sizeof(weft_capture);
    weft_capture *captures = weft_allocate(out->vm, bytes); /* with its padding zeroed */
    for (size_t i = 0; i < code->capture_count; i++) {
        captures[i].variable = code->captures[i].variable;
        captures[i].slot = code->captures[i].slot;
        captures[i].boxed = code->captures[i].boxed;
    }
    return weft_image_append(out->writer, captures, bytes);
}

static void write_code(encoder *out, weft_image_tag tag, const weft_code *code)
{
    uint32_t captures = append_captures(out, code);
    uint32_t ir = code->tree ? append_datum(out, weft_code_ir(out->vm, code), true) : 0;
    const uint64_t fields[] = {tag,
                               weft_code_length(code),
                               ir,
                               code->required,
                               code->rest,
                               code->frame_size,
                               code->free_count,
                               code->capture_count,
                               captures};
    for (size_t i = 0; i < WEFT_COUNT(fields); i++)
        write_number(out, fields[i]);
    write_datum(out, code->name);
    write_datum(out, defer(out, code->parameters));
    write_datum(out, defer(out, code->documentation));
    write_position(out, code->position);
    encoder apart = {.writer = out->writer, .vm = out->vm};
    for (size_t i = 0; i < weft_code_length(code); i++)
        write_instruction(&apart, &code->instructions[i]);
    write_number(out, weft_image_append(out->writer, apart.out.bytes, apart.out.count));
}

static bool is_numbered(weft_value datum)
{
    return weft_is_identifier(datum) || weft_as_primitive(datum) ||
           weft_has_type(datum, WEFT_CELL) || weft_has_type(datum, WEFT_MACRO) ||
           weft_has_type(datum, WEFT_ENVIRONMENT);
}

static void write_datum(encoder *out, weft_value datum)
{
    weft_vm *vm = out->vm;
    size_t bytes;
    if (is_numbered(datum)) {
        write_number(out, WEFT_IMAGE_SHARED);
        write_number(out, weft_image_number(out->writer, datum));
    } else if (weft_is_pair(datum)) {
        write_list(out, datum);
    } else if (weft_is_procedure(datum) && weft_closure_of(datum)->code->builtin &&
               !weft_closure_of(datum)->code->function &&
               !weft_closure_of(datum)->code->free_count) {
        write_code(out, WEFT_IMAGE_PROCEDURE, weft_closure_of(datum)->code);
    } else if (!weft_is_object(datum) && !weft_is_procedure(datum)) {
        write_number(out, WEFT_IMAGE_WORD);
        write_number(out, datum);
    } else if (weft_has_type(datum, WEFT_CODE)) {
        write_code(out, WEFT_IMAGE_CODE, WEFT_AS(weft_code, datum));
    } else if (weft_has_type(datum, WEFT_STRING)) {
        const char *text = weft_string_to_utf8(vm, datum, &bytes);
        write_text(out, WEFT_IMAGE_STRING, text, bytes);
    } else if (weft_is_number(datum)) {
        const char *text = weft_number_to_text(vm, datum, 10);
        write_text(out, WEFT_IMAGE_NUMBER, text, strlen(text));
    } else if (weft_has_type(datum, WEFT_VECTOR)) {
        write_number(out, WEFT_IMAGE_VECTOR);
        write_number(out, weft_length(datum));
        for (size_t i = 0; i < weft_length(datum); i++)
            write_datum(out, weft_items(datum)[i]);
    } else if (weft_is_object(datum) && (bytes = weft_numeric_element_bytes(weft_type_of(datum)))) {
        write_number(out, WEFT_IMAGE_NUMERIC);
        write_number(out, weft_length(datum));
        write_number(out, weft_type_of(datum));
        put_bytes(vm, &out->out, weft_bytes(datum), bytes * weft_length(datum));
    } else {
        WEFT_RAISE(vm, "a built-in library cannot hold this constant", datum);
    }
}

static int by_name(const void *left, const void *right)
{
    return strcmp(weft_symbol_name(weft_identifier_symbol(((const weft_table_entry *)left)->key)),
                  weft_symbol_name(weft_identifier_symbol(((const weft_table_entry *)right)->key)));
}

/* Sorted, because a table's own order depends on addresses. */
static void write_table(encoder *out, const weft_table *table)
{
    weft_table_entry *entries = weft_allocate(out->vm, table->count * sizeof *entries);
    for (size_t i = 0, cursor = 0; i < table->count; i++)
        entries[i] = *weft_table_next(table, &cursor);
    qsort(entries, table->count, sizeof *entries, by_name);
    uint32_t capacity = 1;
    while (capacity <= 2 * table->count)
        capacity *= 2;
    size_t bytes = sizeof(weft_image_bindings) + capacity * sizeof(weft_image_slot);
    weft_image_bindings *all = weft_allocate(out->vm, bytes);
    all->capacity = capacity;
    for (size_t i = 0; i < table->count; i++) {
        uint32_t hash = WEFT_AS(weft_symbol, weft_identifier_symbol(entries[i].key))->hash;
        uint32_t key = weft_image_number(out->writer, entries[i].key), index = hash;
        while (all->slots[index % capacity].key)
            index++;
        all->slots[index % capacity] =
            (weft_image_slot){hash, key + 1, weft_image_number(out->writer, entries[i].value) + 1};
    }
    write_number(out, weft_image_append(out->writer, all, bytes));
}

static void write_library(encoder *out, weft_environment *library)
{
    write_number(out, WEFT_IMAGE_LIBRARY);
    write_datum(out, library->name);
    write_datum(out, library->needs);
    write_datum(out, library->open);
    write_table(out, &library->scope.bindings);
    write_table(out, &library->exports);
    write_datum(out, library->steps = weft_reverse_in_place(library->steps));
}

static weft_value library_of(weft_vm *vm, const weft_scope *scope, weft_value owner)
{
    if (scope->parent)
        WEFT_RAISE(vm, "a built-in library cannot keep syntax from a local scope", owner);
    return weft_object(scope->environment);
}

static void write_parts(encoder *out, weft_image_tag tag, size_t count, const weft_value *parts)
{
    write_number(out, tag);
    for (size_t i = 0; i < count; i++)
        write_datum(out, parts[i]);
}

static void write_numbered(encoder *out, weft_value datum)
{
    weft_vm *vm = out->vm;
    if (weft_as_primitive(datum)) {
        write_parts(out, WEFT_IMAGE_PRIMITIVE_PROCEDURE,
                    WEFT_VALUES_OF(weft_intern(vm, weft_as_primitive(datum)->name)));
    } else if (weft_has_type(datum, WEFT_SYMBOL)) {
        write_text(out, WEFT_IMAGE_SYMBOL, weft_symbol_name(datum), weft_length(datum));
    } else if (weft_has_type(datum, WEFT_ALIAS)) {
        const weft_alias *alias = WEFT_AS(weft_alias, datum);
        write_parts(out, WEFT_IMAGE_ALIAS,
                    WEFT_VALUES_OF(alias->original, library_of(vm, alias->scope, datum)));
    } else if (weft_has_type(datum, WEFT_CELL)) {
        const weft_cell *cell = WEFT_AS(weft_cell, datum);
        if (cell->value == WEFT_UNBOUND)
            WEFT_RAISE(vm, "a built-in library uses an unbound variable", cell->home->name,
                       cell->name);
        if (cell->home == vm->primitives)
            write_parts(out, WEFT_IMAGE_PRIMITIVE, 1, &cell->name);
        else
            write_parts(out, WEFT_IMAGE_CELL,
                        WEFT_VALUES_OF(cell->name, weft_object(cell->home),
                                       defer(out, cell->documentation)));
    } else if (weft_has_type(datum, WEFT_MACRO)) {
        const weft_macro *macro = WEFT_AS(weft_macro, datum);
        if (macro->special)
            write_parts(out, WEFT_IMAGE_PRIMITIVE,
                        WEFT_VALUES_OF(weft_intern(vm, macro->special->name)));
        else
            write_parts(out, WEFT_IMAGE_MACRO,
                        WEFT_VALUES_OF(library_of(vm, macro->scope, datum),
                                       defer(out, macro->transformer),
                                       defer(out, macro->documentation)));
    } else if (datum == weft_object(vm->primitives)) {
        write_number(out, WEFT_IMAGE_PRIMITIVES);
    } else {
        write_library(out, WEFT_AS(weft_environment, datum));
    }
}

uint32_t weft_image_finish(weft_image_writer *writer)
{
    uint32_t *offsets = NULL;
    for (size_t count = 0; count < writer->shared_count;) {
        encoder out = {.writer = writer, .vm = writer->vm};
        write_numbered(&out, writer->shared[count]);
        WEFT_PUSH(writer->vm, offsets, count,
                  weft_image_append(writer, out.out.bytes, out.out.count));
    }
    return weft_image_append(writer, offsets, writer->shared_count * sizeof *offsets);
}

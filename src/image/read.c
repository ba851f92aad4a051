/* read.c: decoding the image. */
#include "src/image/image.h"

#include "src/expand/syntax.h"
#include "src/image/format.h"
#include "src/number.h"
#include "src/text.h"

#define HEADER ((const weft_image_header *)weft_image_bytes)
#define TABLE(type, name) ((const type *)(weft_image_bytes + HEADER->name.offset))

/* An interpreter's numbered data; 0 until decoded. */
struct weft_image {
    weft_value last_file; /* positions come in runs from one file */
    uint32_t last_file_number;
    weft_value *operands; /* of unscanned code, but for those that are numbered */
    size_t operand_count;
    weft_value *pages[]; /* of the numbered data, each made when one of them is decoded */
};

typedef struct decoder {
    weft_vm *vm;
    const unsigned char *next;
    weft_value *place; /* of the numbered datum being decoded */
} decoder;

static weft_value read_datum(decoder *in);

static uint64_t read_number(decoder *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = *in->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

static const char *read_bytes(decoder *in, size_t count)
{
    in->next += count;
    return (const char *)in->next - count;
}

static weft_value shared_datum(weft_vm *vm, size_t number)
{
    enum { PAGE_DATA = 32 };
    if (!vm->image)
        vm->image = weft_allocate(vm, sizeof *vm->image + (HEADER->shared.count / PAGE_DATA + 1) *
                                                              sizeof(weft_value *));
    weft_value **page = &vm->image->pages[number / PAGE_DATA];
    if (!*page)
        *page = weft_allocate(vm, PAGE_DATA * sizeof(weft_value));
    weft_value *place = &(*page)[number % PAGE_DATA];
    if (!*place)
        *place =
            read_datum(&(decoder){vm, weft_image_bytes + TABLE(uint32_t, shared)[number], place});
    return *place;
}

static weft_environment *read_environment(decoder *in)
{
    return WEFT_AS(weft_environment, read_datum(in));
}

static weft_value read_list(decoder *in)
{
    weft_list_builder list = {WEFT_NIL, WEFT_NIL};
    for (size_t count = read_number(in); count > 0; count--)
        weft_list_append(in->vm, &list, read_datum(in));
    weft_list_link(&list, read_datum(in));
    return list.head;
}

static weft_value read_position(decoder *in)
{
    struct weft_image *image = in->vm->image;
    weft_value file = read_datum(in);
    if (file != image->last_file) {
        image->last_file_number = weft_source_file(in->vm, weft_symbol_name(file));
        image->last_file = file;
    }
    size_t line = read_number(in);
    return weft_position_new(image->last_file_number, line, read_number(in));
}

static weft_value read_operand(decoder *in, bool keep)
{
    keep &= *in->next != WEFT_IMAGE_WORD && *in->next != WEFT_IMAGE_SHARED;
    weft_value operand = read_datum(in);
    if (keep)
        WEFT_PUSH(in->vm, in->vm->image->operands, in->vm->image->operand_count, operand);
    return operand;
}

static void read_instruction(decoder *in, weft_instruction *instruction, bool keep)
{
    instruction->operation = *in->next++;
    instruction->flags = *in->next++;
    instruction->a = (uint16_t)read_number(in);
    instruction->b = (uint16_t)read_number(in);
    instruction->c = (uint16_t)read_number(in);
    switch (weft_image_operand_of(instruction)) {
    case WEFT_K_NUMBER: instruction->k = read_number(in); break;
    case WEFT_K_VALUE: instruction->k = read_operand(in, keep); break;
    case WEFT_K_OBJECT: instruction->k = read_operand(in, keep) - WEFT_TAG_OBJECT; break;
    case WEFT_K_PRIMITIVE: instruction->k = (uintptr_t)weft_as_primitive(read_datum(in)); break;
    case WEFT_K_RETURN: instruction->k = (uintptr_t)weft_return_to_interpreter; break;
    case WEFT_K_NOTHING: break;
    }
}

static weft_code *read_code(decoder *in)
{
    size_t count = read_number(in), ir_offset = read_number(in);
    bool lasting = ir_offset != 0; /* a library's steps have no IR, and run once */
    weft_code *code = weft_code_new(in->vm, count, !lasting);
    code->image_offset = ir_offset;
    code->builtin = true;
    code->required = (uint16_t)read_number(in);
    code->rest = read_number(in);
    code->frame_size = (uint16_t)read_number(in);
    code->free_count = (uint16_t)read_number(in);
    code->capture_count = (uint16_t)read_number(in);
    /* The captures stand in the image as they do in memory. */
    code->captures = (const weft_capture *)(weft_image_bytes + read_number(in));
    code->name = read_datum(in);
    code->parameters = read_datum(in);
    code->documentation = read_datum(in);
    code->position = read_datum(in);
    code->instructions[0] = (weft_instruction){.operation = WEFT_OP_DECODE, .k = read_number(in)};
    return code;
}

void weft_image_decode(weft_vm *vm, weft_code *code)
{
    if (code->instructions[0].operation != WEFT_OP_DECODE)
        return;
    decoder in = {vm, weft_image_bytes + code->instructions[0].k, NULL};
    /* The first is replaced last, so that running out of memory leaves the work to do again. */
    weft_instruction first = {0};
    for (size_t i = 0; i < weft_code_length(code); i++)
        read_instruction(&in, i ? &code->instructions[i] : &first, code->image_offset != 0);
    code->instructions[0] = first;
}

static weft_value read_library(decoder *in)
{
    weft_environment *library = weft_environment_new(in->vm);
    library->builtin = library->trusted = true;
    library->name = read_datum(in);
    library->needs = read_datum(in);
    library->open = read_datum(in);
    *in->place = weft_object(library); /* its cells and macros refer back to it */
    library->image_bindings = (uint32_t)read_number(in);
    library->image_exports = (uint32_t)read_number(in);
    library->steps = read_datum(in);
    return weft_object(library);
}

static weft_value read_numbered(decoder *in, weft_image_tag tag)
{
    weft_vm *vm = in->vm;
    if (tag == WEFT_IMAGE_LIBRARY)
        return read_library(in);
    if (tag == WEFT_IMAGE_PRIMITIVES)
        return weft_object(vm->primitives);
    weft_value first = read_datum(in);
    if (tag == WEFT_IMAGE_ALIAS)
        return weft_alias_new(vm, first, &read_environment(in)->scope);
    if (tag == WEFT_IMAGE_CELL) {
        weft_cell *cell = weft_cell_new(vm, read_environment(in), first);
        cell->documentation = read_datum(in);
        return weft_object(cell);
    }
    if (tag == WEFT_IMAGE_MACRO) {
        weft_value macro =
            weft_macro_new(vm, NULL, read_datum(in), &WEFT_AS(weft_environment, first)->scope);
        WEFT_AS(weft_macro, macro)->documentation = read_datum(in);
        return macro;
    }
    weft_value binding = weft_library_export(vm, vm->primitives, first);
    return tag == WEFT_IMAGE_PRIMITIVE ? binding : WEFT_AS(weft_cell, binding)->value;
}

static weft_value read_sized(decoder *in, weft_image_tag tag)
{
    weft_vm *vm = in->vm;
    size_t count = read_number(in);
    if (tag == WEFT_IMAGE_VECTOR) {
        weft_value vector = weft_vector_new(vm, count, WEFT_FALSE);
        for (size_t i = 0; i < count; i++)
            weft_items(vector)[i] = read_datum(in);
        return vector;
    }
    if (tag == WEFT_IMAGE_NUMERIC) {
        weft_type type = (weft_type)read_number(in);
        weft_value vector = weft_numeric_vector_new(vm, type, count);
        size_t bytes = count * weft_numeric_element_bytes(type);
        memcpy(weft_bytes(vector), read_bytes(in, bytes), bytes);
        return vector;
    }
    const char *text = read_bytes(in, count);
    if (tag == WEFT_IMAGE_SYMBOL)
        return weft_intern_bytes(vm, text, count, false);
    return tag == WEFT_IMAGE_STRING ? weft_string_from_utf8(vm, text, count)
                                    : weft_number_from_text(vm, text, count, 10);
}

static weft_value read_datum(decoder *in)
{
    weft_image_tag tag = *in->next++;
    switch (tag) {
    case WEFT_IMAGE_WORD: return read_number(in);
    case WEFT_IMAGE_SHARED: return shared_datum(in->vm, read_number(in));
    case WEFT_IMAGE_LIST: return read_list(in);
    case WEFT_IMAGE_POSITION: return read_position(in);
    case WEFT_IMAGE_PROCEDURE: return weft_closure_new(in->vm, read_code(in), 0, NULL);
    case WEFT_IMAGE_CODE: return weft_object(read_code(in));
    case WEFT_IMAGE_VECTOR:
    case WEFT_IMAGE_NUMERIC:
    case WEFT_IMAGE_STRING:
    case WEFT_IMAGE_NUMBER:
    case WEFT_IMAGE_SYMBOL: return read_sized(in, tag);
    default: return read_numbered(in, tag);
    }
}

weft_value weft_image_datum(weft_vm *vm, size_t offset)
{
    return read_datum(&(decoder){vm, weft_image_bytes + offset, NULL});
}

/* Libraries */

static weft_value fetch_slot(weft_vm *vm, weft_table *table, const weft_image_slot *slot)
{
    weft_value value = shared_datum(vm, slot->value - 1);
    weft_table_put(vm, table, shared_datum(vm, slot->key - 1), value);
    return value;
}

weft_value weft_image_table_fetch(weft_vm *vm, weft_table *table, uint32_t offset, weft_value key)
{
    if (!weft_is_identifier(key))
        return WEFT_UNBOUND;
    const weft_image_bindings *all = (const weft_image_bindings *)(weft_image_bytes + offset);
    uint32_t hash = WEFT_AS(weft_symbol, weft_identifier_symbol(key))->hash;
    for (uint32_t index = hash;; index++) {
        const weft_image_slot *slot = &all->slots[index & (all->capacity - 1)];
        if (!slot->key)
            return WEFT_UNBOUND;
        if (slot->hash == hash && shared_datum(vm, slot->key - 1) == key)
            return fetch_slot(vm, table, slot);
    }
}

void weft_image_table_fill(weft_vm *vm, weft_table *table, uint32_t offset)
{
    const weft_image_bindings *all = (const weft_image_bindings *)(weft_image_bytes + offset);
    for (uint32_t i = 0; offset && i < all->capacity; i++)
        if (all->slots[i].key &&
            weft_table_get(table, shared_datum(vm, all->slots[i].key - 1)) == WEFT_UNBOUND)
            fetch_slot(vm, table, &all->slots[i]);
}

static const char *text_at(uint32_t offset)
{
    return (const char *)weft_image_bytes + offset;
}

const char *weft_image_library_name(size_t index)
{
    return index < HEADER->libraries.count
               ? text_at(TABLE(weft_image_library_entry, libraries)[index].name)
               : NULL;
}

static const weft_image_library_entry *find_library(const char *name)
{
    for (size_t i = 0; weft_image_library_name(i); i++)
        if (!strcmp(weft_image_library_name(i), name))
            return &TABLE(weft_image_library_entry, libraries)[i];
    return NULL;
}

/* A step that an interrupt or a limit stops is still there for the next attempt. */
static void instantiate(weft_vm *vm, weft_environment *library)
{
    for (; library->needs != WEFT_NIL; library->needs = weft_cdr(library->needs))
        instantiate(vm, WEFT_AS(weft_environment, weft_car(library->needs)));
    for (; library->steps != WEFT_NIL; library->steps = weft_cdr(library->steps))
        weft_vm_apply(vm, weft_car(library->steps), 0, NULL);
}

weft_environment *weft_image_library(weft_vm *vm, const char *name)
{
    const weft_image_library_entry *entry = find_library(name);
    if (!entry)
        return NULL;
    weft_environment *library = WEFT_AS(weft_environment, shared_datum(vm, entry->number));
    instantiate(vm, library);
    return library;
}

const char *weft_image_library_documentation(const char *name)
{
    return find_library(name) ? text_at(find_library(name)->documentation) : NULL;
}

bool weft_image_export_at(size_t index, weft_image_export *export)
{
    if (index >= HEADER->exports.count)
        return false;
    const weft_image_export_entry *entry = &TABLE(weft_image_export_entry, exports)[index];
    *export = (weft_image_export){text_at(entry->name), weft_image_library_name(entry->library),
                                  entry->autoloads};
    return true;
}

size_t weft_image_find_export(const char *name)
{
    size_t low = 0, high = HEADER->exports.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(text_at(TABLE(weft_image_export_entry, exports)[middle].name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

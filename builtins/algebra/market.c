/* market.c: reading and writing Matrix Market files.
 *
 * The entries are cut into pieces at line ends. One pass over the pieces counts their lines, so
 * that a header that lies allocates nothing; a second parses them. Both run on all cores. */
#include "builtins/algebra/sparse.h"
#include "src/number/decimal.h"
#include "src/number/plain.h"
#include "src/port.h"
#include "src/text.h"

#include <math.h>

enum { PIECE_BYTES = 1 << 17, MAX_FIELDS = 5, SHOWN_BYTES = 60 };

typedef struct text {
    const char *start, *end;
} text;

typedef enum symmetry { GENERAL, SYMMETRIC, SKEW } symmetry;

typedef struct piece {
    text text;
    int64_t lines, entries; /* in it after counting; then before it */
    const char *problem;    /* the first one */
    text bad_line;
    int64_t bad_line_number;
} piece;

typedef struct reader {
    weft_vm *vm;
    const char *path;
    weft_dtype type;
    text rest;
    int64_t line_number;
    bool is_dense, is_pattern, is_integer;
    symmetry symmetry;
    int64_t shape[2], declared;
    piece *pieces;
    weft_triplets triplets;
} reader;

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\x1a';
}

static bool ends_line(char character)
{
    return character == '\n' || character == '\r';
}

/* The first byte from AT on that is under LIMIT, which is at most 128; else END. */
static inline const char *find_under(const char *at, const char *end, uint8_t limit)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (; __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        uint64_t found = (word - ones * limit) & ~word & ones * 128;
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && (uint8_t)*at >= limit)
        at++;
    return at;
}

/* Take a line, which ends in LF, CRLF or CR, from the front of REST. It loses leading blanks. */
static inline text take_line(text *rest)
{
    const char *at = rest->start;
    while (at < rest->end && is_blank(*at))
        at++;
    text line = {at, find_under(at, rest->end, '\r' + 1)};
    while (line.end < rest->end && !ends_line(*line.end))
        line.end = find_under(line.end + 1, rest->end, '\r' + 1);
    at = line.end;
    if (at < rest->end && *at++ == '\r' && at < rest->end && *at == '\n')
        at++;
    rest->start = at;
    return line;
}

static bool holds_data(text line)
{
    return line.start < line.end && *line.start != '%';
}

/* The number of blank-separated fields before any comment; more than MAX_FIELDS are not stored. */
static inline int split(text line, text fields[MAX_FIELDS])
{
    int count = 0;
    for (const char *at = line.start; count <= MAX_FIELDS; count++) {
        while (at < line.end && is_blank(*at))
            at++;
        if (at == line.end || (*at == '%' && count > 0))
            break;
        const char *start = at;
        while (at < line.end && !is_blank(*at))
            at = find_under(at + 1, line.end, ' ' + 1);
        if (count < MAX_FIELDS)
            fields[count] = (text){start, at};
    }
    return count;
}

static bool is_word(text field, const char *word)
{
    size_t length = field.end - field.start;
    return length == strlen(word) && weft_text_starts_word(field.start, length, word);
}

/* -1 unless FIELD is a natural number. Large ones saturate. */
static inline int64_t parse_natural(text field)
{
    int64_t value = 0;
    for (const char *at = field.start; at < field.end; at++) {
        if (*at < '0' || *at > '9')
            return -1;
        value = value < ((int64_t)1 << 40) ? value * 10 + (*at - '0') : value;
    }
    return value;
}

static _Noreturn void refuse(const reader *self, int64_t line_number, const char *problem,
                             text line)
{
    size_t bytes = line.end - line.start < SHOWN_BYTES ? line.end - line.start : SHOWN_BYTES;
    weft_raise_with(self->vm, "read", NULL,
                    weft_format(self->vm, "%s, line %ld: %s", self->path, line_number, problem),
                    bytes > 0, (weft_value[]){weft_string_from_utf8(self->vm, line.start, bytes)});
}

/* The next line that is not empty and, unless WITH_COMMENTS, no comment. Empty at the end. */
static text next_line(reader *self, bool with_comments)
{
    while (self->rest.start < self->rest.end) {
        text line = take_line(&self->rest);
        self->line_number++;
        if (with_comments ? line.start < line.end : holds_data(line))
            return line;
    }
    return self->rest;
}

static const char *parse_banner(reader *self, text line)
{
    text words[MAX_FIELDS];
    int count = split(line, words);
    if (line.end - line.start >= 2 && memcmp(line.start, "\x1f\x8b", 2) == 0)
        return "the file is compressed; unpack it first";
    if (count == 0 || !(is_word(words[0], "%%matrixmarket") || is_word(words[0], "%matrixmarket")))
        return "the file must be plain text that starts with %%MatrixMarket";
    if (count != MAX_FIELDS || !is_word(words[1], "matrix"))
        return "expected %%MatrixMarket matrix, a format, a field and a symmetry";
    self->is_dense = is_word(words[2], "array");
    if (!self->is_dense && !is_word(words[2], "coordinate"))
        return "the format must be coordinate or array";
    self->is_pattern = is_word(words[3], "pattern") && !self->is_dense;
    if (is_word(words[3], "complex"))
        return "complex matrices are not supported";
    self->is_integer = is_word(words[3], "integer") || is_word(words[3], "unsigned-integer");
    if (!self->is_pattern && !self->is_integer && !is_word(words[3], "real") &&
        !is_word(words[3], "double"))
        return "the field must be real, integer or, for coordinates, pattern";
    if (is_word(words[4], "symmetric") || is_word(words[4], "hermitian"))
        self->symmetry = SYMMETRIC;
    else if (is_word(words[4], "skew-symmetric"))
        self->symmetry = SKEW;
    else if (!is_word(words[4], "general"))
        return "the symmetry must be general, symmetric or skew-symmetric";
    return NULL;
}

static const char *parse_size(reader *self, text line)
{
    text fields[MAX_FIELDS];
    int64_t sizes[3] = {0};
    int count = split(line, fields), wanted = self->is_dense ? 2 : 3;
    for (int i = 0; i < wanted; i++) {
        sizes[i] = count == wanted ? parse_natural(fields[i]) : -1;
        if (sizes[i] < 0)
            return self->is_dense ? "expected the numbers of rows and columns"
                                  : "expected the numbers of rows, columns and entries";
        if (sizes[i] >= INT32_MAX)
            return "a matrix has fewer than 2147483647 rows, columns and entries";
    }
    int64_t rows = self->shape[0] = sizes[0], columns = self->shape[1] = sizes[1];
    if (self->symmetry != GENERAL && rows != columns)
        return "a symmetric matrix must be square";
    self->declared = !self->is_dense ? sizes[2]
                     : self->symmetry == GENERAL
                         ? rows * columns
                         : rows * (rows + (self->symmetry == SKEW ? -1 : 1)) / 2;
    return NULL;
}

static void read_header(reader *self)
{
    text line = next_line(self, true);
    const char *problem = parse_banner(self, line);
    if (!problem) {
        line = next_line(self, false);
        problem = parse_size(self, line);
    }
    if (problem)
        refuse(self, self->line_number + (self->line_number == 0), problem, line);
}

static void count_pieces(void *context, int64_t begin, int64_t end)
{
    for (piece *part = (piece *)context + begin; begin < end; begin++, part++) {
        int64_t lines = 0, entries = 0;
        for (text rest = part->text; rest.start < rest.end; lines++)
            entries += holds_data(take_line(&rest));
        part->lines = lines;
        part->entries = entries;
    }
}

/* Cut the rest into pieces, and check that they hold the declared number of entries. */
static int64_t cut_pieces(reader *self)
{
    text rest = self->rest;
    int64_t count = 0, lines = self->line_number, entries = 0;
    self->pieces =
        weft_allocate_bytes(self->vm, ((rest.end - rest.start) / PIECE_BYTES + 1) * sizeof(piece));
    while (rest.start < rest.end) {
        const char *start = rest.start;
        rest.start += rest.end - start < PIECE_BYTES ? rest.end - start : PIECE_BYTES;
        (void)take_line(&rest);
        self->pieces[count++] = (piece){.text = {start, rest.start}};
    }
    weft_parallel_for(count, 1, count_pieces, self->pieces);
    for (piece *part = self->pieces; part < self->pieces + count; part++) {
        lines += part->lines;
        entries += part->entries;
        part->lines = lines - part->lines;
        part->entries = entries - part->entries;
    }
    if (entries != self->declared)
        refuse(self, self->line_number,
               weft_format(self->vm, "the size calls for %ld entries, one a line, but %ld follow",
                           self->declared, entries),
               (text){rest.end, rest.end});
    return count;
}

static const char *parse_entry(const reader *self, text line, int64_t entry)
{
    text fields[MAX_FIELDS];
    int wanted = self->is_dense ? 1 : self->is_pattern ? 2 : 3;
    if (split(line, fields) != wanted)
        return self->is_dense     ? "expected one value"
               : self->is_pattern ? "expected a row and a column"
                                  : "expected a row, a column and a value";
    double value = 1;
    text last = fields[wanted - 1];
    if (!self->is_pattern && !weft_text_to_double(last.start, last.end, &value))
        return "the value is not a number";
    if (!isfinite(value))
        return isnan(value) ? "the value is a NaN" : "the value is an infinity";
    if (self->is_integer && value != floor(value))
        return "the value is not a whole number, but the field is integer";
    if (self->type == WEFT_F32 && isinf((float)value))
        return "the value is too large for f32";
    self->triplets.values[entry] = value;
    if (self->is_dense)
        return NULL;
    int64_t row = parse_natural(fields[0]), column = parse_natural(fields[1]);
    if (row < 0 || column < 0)
        return "an index is not a positive whole number";
    if (row < 1 || row > self->shape[0] || column < 1 || column > self->shape[1])
        return "an index is outside the matrix, whose rows and columns count from 1";
    if (self->symmetry == SKEW && row == column && value != 0)
        return "a skew-symmetric matrix has only zeros on its diagonal";
    self->triplets.rows[entry] = (int32_t)row - 1;
    self->triplets.columns[entry] = (int32_t)column - 1;
    return NULL;
}

static void parse_pieces(void *context, int64_t begin, int64_t end)
{
    const reader *self = context;
    for (piece *part = self->pieces + begin; begin < end; begin++, part++) {
        int64_t entry = part->entries, line_number = part->lines;
        for (text rest = part->text; rest.start < rest.end;) {
            text line = take_line(&rest);
            const char *problem = holds_data(line) ? parse_entry(self, line, entry++) : NULL;
            line_number++;
            if (problem) {
                *part =
                    (piece){.problem = problem, .bad_line = line, .bad_line_number = line_number};
                break;
            }
        }
    }
}

static void store(const reader *self, void *data, int64_t row, int64_t column, double element)
{
    if (self->type == WEFT_F64)
        ((double *)data)[row * self->shape[1] + column] = element;
    else
        ((float *)data)[row * self->shape[1] + column] = (float)element;
}

/* A dense file lists columns, each from the diagonal down if the matrix has a symmetry. */
static weft_value dense_matrix(reader *self)
{
    void *data = NULL;
    weft_value array = weft_array_new_host(self->vm, self->type, 2, self->shape, &data);
    const double *value = self->triplets.values;
    for (int64_t column = 0; self->shape[0] > 0 && column < self->shape[1]; column++) {
        for (int64_t row = self->symmetry == GENERAL ? 0 : column; row < self->shape[0]; row++) {
            double element = self->symmetry == SKEW && row == column ? 0 : *value++;
            if (self->symmetry != GENERAL)
                store(self, data, column, row, self->symmetry == SKEW ? -element : element);
            store(self, data, row, column, element);
        }
    }
    weft_triplets_free(self->vm, &self->triplets);
    return array;
}

/* Add the mirror image of each entry off the diagonal. */
static void mirror_entries(reader *self)
{
    weft_triplets *all = &self->triplets;
    bool has_lower = false, has_upper = false;
    for (int64_t i = 0; i < self->declared; i++) {
        has_lower |= all->rows[i] > all->columns[i];
        has_upper |= all->rows[i] < all->columns[i];
        if (all->rows[i] != all->columns[i]) {
            all->rows[all->count] = all->columns[i];
            all->columns[all->count] = all->rows[i];
            all->values[all->count++] = self->symmetry == SKEW ? -all->values[i] : all->values[i];
        }
    }
    /* Mirroring a file that lists both triangles would double them. */
    if (has_lower && has_upper)
        refuse(self, 1, "a symmetric file lists one triangle, but this has both; call it general",
               (text){"", ""});
}

static void read_entries(reader *self)
{
    int64_t count = cut_pieces(self);
    self->triplets = weft_triplets_new(self->vm, self->shape[0], self->shape[1],
                                       self->declared * (self->symmetry == GENERAL ? 1 : 2));
    self->triplets.count = self->declared;
    weft_parallel_for(count, 1, parse_pieces, self);
    for (const piece *part = self->pieces; part < self->pieces + count; part++)
        if (part->problem)
            refuse(self, part->bad_line_number, part->problem, part->bad_line);
    if (self->symmetry != GENERAL && !self->is_dense)
        mirror_entries(self);
}

WEFT_PRIMITIVE(
    read_matrix_market, "read-matrix-market", "path option ...", 1, WEFT_MANY,
    "Read a real, integer or pattern Matrix Market file. One in coordinate format gives a\n"
    "sparse matrix, and one in array format a dense array.\n"
    "Options: 'type, f64 (the default) or f32; 'device, the host by default.")
{
    weft_value options[2];
    const char *path = weft_arg_path(vm, argv, 0);
    weft_arg_options(vm, argc, argv, 1, (const char *[]){"type", "device", NULL}, options);
    weft_dtype type = weft_sparse_type(vm, options[0], WEFT_F64);
    weft_device *device =
        options[1] == WEFT_UNBOUND ? weft_device_cpu() : weft_to_device(vm, options[1]);
    weft_port *port = weft_port_open_file(vm, path, WEFT_PORT_INPUT | WEFT_PORT_TEXTUAL);
    reader self = {.vm = vm, .path = path, .type = type};
    /* The header alone first, so that a file of another kind is refused without reading it all. */
    for (size_t bytes = PIECE_BYTES;; bytes *= 2) {
        bool has_more = weft_port_fill(vm, port, bytes);
        self.rest = (text){(const char *)port->channel->at, (const char *)port->channel->end};
        reader probe = self;
        if (!has_more || parse_banner(&probe, next_line(&probe, true)))
            break;
    }
    read_header(&self);
    read_entries(&self);
    weft_port_close(vm, port);
    return self.is_dense ? weft_array_move(vm, dense_matrix(&self), device)
                         : weft_triplets_compress(vm, &self.triplets, type, device);
}

static void write_natural(weft_vm *vm, weft_port *port, int64_t number, char separator)
{
    char digits[WEFT_WORD_TEXT_BYTES + 1], *end = digits + sizeof digits;
    end[-1] = separator;
    char *start = weft_integer_before(end - 1, number, 10);
    weft_port_write(vm, port, start, end - start);
}

WEFT_PRIMITIVE(
    write_matrix_market, "write-matrix-market", "matrix path", 2, 2,
    "Write the sparse MATRIX to a Matrix Market file, with values that read back exactly.\n"
    "An existing file is replaced only once the new one is complete.")
{
    const weft_sparse *matrix = weft_arg_sparse(vm, argv, 0);
    const char *path = weft_arg_path(vm, argv, 1);
    weft_sparse parts = weft_sparse_moved(vm, matrix, weft_device_cpu());
    parts.values = weft_array_widen(vm, parts.values, WEFT_F64);
    const int32_t *offsets = weft_host_array(vm, parts.offsets);
    const int32_t *columns = weft_host_array(vm, parts.indices);
    const double *values = weft_host_array(vm, parts.values);
    weft_port *port = weft_port_open_replacement(vm, path, WEFT_PORT_BINARY);
    weft_port_write_text(vm, port, "%%MatrixMarket matrix coordinate real general\n");
    write_natural(vm, port, matrix->rows, ' ');
    write_natural(vm, port, matrix->columns, ' ');
    write_natural(vm, port, offsets[parts.rows], '\n');
    for (int64_t row = 0; row < parts.rows; row++) {
        for (int32_t i = offsets[row]; i < offsets[row + 1]; i++) {
            char value[WEFT_DOUBLE_TEXT_BYTES];
            write_natural(vm, port, row + 1, ' ');
            write_natural(vm, port, columns[i] + 1, ' ');
            weft_port_write(vm, port, value, weft_double_to_text(values[i], value));
            weft_port_write_byte(vm, port, '\n');
        }
    }
    weft_port_commit(vm, port, false);
    WEFT_KEEP(&parts);
    return WEFT_VOID;
}

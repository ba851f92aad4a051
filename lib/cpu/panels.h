/* panels.h: a product by panels, included for each element type and vector width.
 *
 * A panel of B's columns is copied to the stack, padded to whole vectors, and a few rows of A at a
 * time pass over it with their sums in registers. A is read where it lies, so a thin product takes
 * one pass over its memory. The includer defines ELEMENT, ADD_PRODUCT, NAMED, TARGET and
 * VECTOR_BYTES. */

#define LANES (int)(VECTOR_BYTES / sizeof(ELEMENT))
#define VECTOR NAMED(vector)
typedef ELEMENT VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(1)));

INLINE void NAMED(pack)(VECTOR *panel, const task *part, int vectors)
{
    bool whole = part->n == vectors * LANES && part->b.along == 1;
    for (int64_t l = 0; l < part->k; l++) {
        const ELEMENT *from = (const ELEMENT *)part->b.start + l * part->b.down;
        VECTOR *to = panel + l * vectors;
        for (int v = 0; v < vectors; v++)
            to[v] = whole ? ((const VECTOR *)from)[v] : (VECTOR){0};
        for (int64_t j = 0; !whole && j < part->n; j++)
            ((ELEMENT *)to)[j] = from[j * part->b.along];
    }
}

INLINE void NAMED(store)(ELEMENT *to, const VECTOR *sum, int64_t count, ELEMENT beta)
{
    if (count >= LANES) {
        *(VECTOR *)to = beta != 0 ? ADD_PRODUCT(*sum, beta, *(VECTOR *)to) : *sum;
        return;
    }
    ELEMENT parts[LANES];
    *(VECTOR *)parts = *sum;
    for (int64_t j = 0; j < count; j++)
        to[j] = beta != 0 ? ADD_PRODUCT(parts[j], beta, to[j]) : parts[j];
}

/* PART has at most DEPTH steps, and columns for at most VECTORS vectors. */
INLINE void NAMED(multiply_panel)(const task part, int vectors)
{
    _Alignas(VECTOR_BYTES) VECTOR panel[DEPTH * MOST_VECTORS];
    NAMED(pack)(panel, &part, vectors);
    ELEMENT alpha = (ELEMENT)part.alpha, beta = (ELEMENT)part.beta;
    for (int64_t top = 0; top < part.m; top += ROWS) {
        /* Rows past the last repeat it, and their sums are dropped. */
        const ELEMENT *rows[ROWS];
        VECTOR sums[ROWS * MOST_VECTORS];
        UNROLLED
        for (int i = 0; i < ROWS * vectors; i++) {
            rows[i / vectors] = (const ELEMENT *)part.a.start +
                                weft_min64(top + i / vectors, part.m - 1) * part.a.down;
            sums[i] = (VECTOR){0};
        }
        for (int64_t l = 0; l < part.k; l++) {
            UNROLLED
            for (int i = 0; i < ROWS * vectors; i++)
                sums[i] = ADD_PRODUCT(sums[i], rows[i / vectors][l * part.a.along],
                                      panel[l * vectors + i % vectors]);
        }
        ELEMENT *c = (ELEMENT *)part.c.start + top * part.c.down;
        /* Where rows follow without a gap, a whole vector may spill into those yet to be made. */
        bool spills = beta == 0 && part.c.down == part.n && (part.m - top - ROWS) * part.n >= LANES;
        if (spills || part.n == vectors * LANES) {
            UNROLLED
            for (int i = 0; i < ROWS * vectors; i++) {
                VECTOR sum = alpha * sums[i];
                if (top + i / vectors < part.m)
                    NAMED(store)
                (c + i / vectors * part.c.down + i % vectors * LANES, &sum, LANES, beta);
            }
            continue;
        }
        VECTOR edge[ROWS * MOST_VECTORS];
        UNROLLED
        for (int i = 0; i < ROWS * vectors; i++)
            edge[i] = alpha * sums[i];
        for (int i = 0; i < weft_min64(ROWS, part.m - top) * vectors; i++)
            NAMED(store)
        (c + i / vectors * part.c.down + i % vectors * LANES, &edge[i],
         part.n - i % vectors * LANES, beta);
    }
}

/* A few short rows do not repay a panel. Do all whole vectors of columns, and give their count. */
INLINE int64_t NAMED(multiply_in_place)(const task work)
{
    int64_t width = work.n / LANES * LANES;
    for (int64_t i = 0; i < work.m; i++) {
        const ELEMENT *row = (const ELEMENT *)work.a.start + i * work.a.down;
        for (int64_t left = 0; left < width; left += LANES) {
            const ELEMENT *column = (const ELEMENT *)work.b.start + left;
            VECTOR sum = {0};
            for (int64_t l = 0; l < work.k; l++)
                sum = ADD_PRODUCT(sum, row[l * work.a.along],
                                  *(const VECTOR *)(column + l * work.b.down));
            sum *= (ELEMENT)work.alpha;
            NAMED(store)
            ((ELEMENT *)work.c.start + i * work.c.down + left, &sum, LANES, (ELEMENT)work.beta);
        }
    }
    return width;
}

static TARGET void NAMED(multiply)(const task *work)
{
    bool is_flat = work->m < ROWS && work->k <= 16 && work->b.along == 1;
    int64_t done = is_flat ? NAMED(multiply_in_place)(*work) : 0;
    for (int64_t first = 0; first == 0 || first < work->k; first += DEPTH) {
        for (int64_t left = done; left < work->n; left += MOST_VECTORS * LANES) {
            task part = *work;
            part.a.start = (ELEMENT *)part.a.start + first * part.a.along;
            part.b.start = (ELEMENT *)part.b.start + first * part.b.down + left * part.b.along;
            part.c.start = (ELEMENT *)part.c.start + left;
            part.n = weft_min64(part.n - left, MOST_VECTORS * LANES);
            part.k = weft_min64(part.k - first, DEPTH);
            part.beta = first > 0 ? 1 : part.beta;
            if (part.n > LANES)
                NAMED(multiply_panel)(part, MOST_VECTORS);
            else
                NAMED(multiply_panel)(part, 1);
        }
    }
}

#undef LANES
#undef VECTOR
#undef ELEMENT
#undef NAMED

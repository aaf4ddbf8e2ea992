#ifdef PL_WITH_JPEG
#include "codecs/jpeg_scan.h"

#ifdef PL_HAS_OWN_SCAN
#include <jpegint.h>

static bool choose_tables(pl_jpeg_scan *own, j_decompress_ptr jpeg) {
    bool built[2][NUM_HUFF_TBLS] = {{false}};
    for (int block = 0; block < jpeg->blocks_in_MCU; block++) {
        own->scan.component_of[block] = jpeg->MCU_membership[block];
        const jpeg_component_info *component = jpeg->cur_comp_info[jpeg->MCU_membership[block]];
        for (int ac = 0; ac < 2; ac++) {
            /* jpeg_start_decompress has checked that the table exists. */
            int number = ac ? component->ac_tbl_no : component->dc_tbl_no;
            const JHUFF_TBL *given = (ac ? jpeg->ac_huff_tbl_ptrs : jpeg->dc_huff_tbl_ptrs)[number];
            pl_code_table *table = &own->tables[ac][number];
            if (!built[ac][number] && !pl_code_table_build(table, given->bits, given->huffval, !ac))
                return false;
            built[ac][number] = true;
            own->scan.tables[block][ac] = table;
        }
    }
    return true;
}

bool pl_jpeg_scan_start(pl_jpeg_scan *own, j_decompress_ptr jpeg, int64_t top, int64_t bottom,
                        int64_t left, int64_t right) {
    own->scan = (pl_scan){.blocks_per_mcu = jpeg->blocks_in_MCU, .columns = jpeg->MCUs_per_row};
    own->row = own->column = 0;
    if (jpeg->progressive_mode || jpeg->arith_code || jpeg->restart_interval || jpeg->Ss != 0 ||
        jpeg->Se != DCTSIZE2 - 1 || jpeg_has_multiple_scans(jpeg))
        return false;
    bool alone = jpeg->comps_in_scan == 1;
    int64_t width = DCTSIZE * (alone ? 1 : jpeg->max_h_samp_factor);
    int64_t height = DCTSIZE * (alone ? 1 : jpeg->max_v_samp_factor);
    int64_t neighbours = height > DCTSIZE ? jpeg->max_v_samp_factor : 0; /* for upsampling */
    own->scan.top = PL_MAX(0, top - neighbours) / height;
    own->scan.bottom = PL_MIN((bottom + neighbours - 1) / height + 1, jpeg->MCU_rows_in_scan);
    own->scan.left = left / width;
    own->scan.right = (right - 1) / width + 1;
    return choose_tables(own, jpeg) &&
           pl_scan_start(&own->scan, jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer);
}

/* libjpeg asks for every MCU in order, with no blocks for those that it skips. */
static boolean serve_mcu(j_decompress_ptr jpeg, JBLOCKROW *blocks) {
    pl_jpeg_scan *own = jpeg->client_data;
    const pl_scan *scan = &own->scan;
    if (blocks && own->row >= scan->top && own->row < scan->bottom && own->column >= scan->left &&
        own->column < scan->right)
        for (int block = 0; block < scan->blocks_per_mcu; block++)
            pl_scan_block(scan, own->row, own->column, block, blocks[block][0]);
    if (++own->column == scan->columns) own->column = 0, own->row++;
    return TRUE;
}

void pl_jpeg_scan_install(pl_jpeg_scan *own, j_decompress_ptr jpeg) {
    jpeg->client_data = own;
    jpeg->entropy->decode_mcu = serve_mcu;
}
#endif
#endif

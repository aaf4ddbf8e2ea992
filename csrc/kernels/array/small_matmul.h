/* Stacks of small float matrices. BLAS may take a global lock for each product. */
#ifndef PL_SMALL_MATMUL_H
#define PL_SMALL_MATMUL_H

#include "program/kernel.h"

/* Has the arguments of the loop of `np.matmul`, and a contiguous result. NULL unless the CPU has
   AVX2, and there are many products of matrices that are small and are not vectors. */
pl_loop *pl_small_matmul_loop(int64_t itemsize, int64_t products, int64_t m, int64_t k, int64_t n);

#endif

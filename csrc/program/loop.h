/* The `while` kernel, which runs a loop for one row at a time.

   Rows loop for different lengths, and most of a loop's work is on scalars: numbers and strings. So
   it has an interpreter of its own, which holds those as they are, and any other value in a dense
   column of one row. A register is both. pipeline/_compiler/codegen/loops.py writes its parameters:
   the number of registers, the most operands of a call, the number of tables, and then these
   instructions. A target is a position among the parameters.

     LOAD_SCALAR    into input
     LOAD_COLUMN    into input may-take
     STORE          output from is-scalar
     END, FAIL
     COPY_NUMBER, COPY_TEXT, SHARE, MOVE    into from; MOVE empties `from`
     FREE           register
     JUMP           target
     JUMP_UNLESS    bool target
     REPEAT_IF      bool target; fails if the run has stopped
     SWITCH         index cases (target)×cases
     CALL           length kernel inputs results may-overwrite
                    (register kind itemsize-if-a-scalar)×inputs (register is-scalar type)×results
                    params
     LOOP           ufunc-loop its-data (register)×5: its operands, and then its results
     SELECT         into bool if-true if-false
     REQUIRE        into from bool
     REQUIRE_WITHIN into from low high
     DIMENSION      into array axis
     GET            into array (index)×rank
     GET_ROW        into array index: a view
     TRY_SET        into array number target (index)×rank; jumps if it could write in place
     APPEND         into vector more more-is-scalar may-take
     RECALL         into character table target; jumps if the table has a scalar for it
     REMEMBER       from character table
     the rest       into a b */
#ifndef PL_LOOP_H
#define PL_LOOP_H

/* clang-format off */
#define PL_LOOP_OF_TYPE(X, T) \
    X(ADD_##T) X(SUBTRACT_##T) X(MULTIPLY_##T) X(LESS_##T) X(LESS_EQUAL_##T) X(GREATER_##T) \
    X(GREATER_EQUAL_##T) X(EQUAL_##T) X(NOT_EQUAL_##T)
#define PL_LOOP_INSTRUCTIONS(X) \
    X(LOAD_SCALAR) X(LOAD_COLUMN) X(STORE) X(END) X(FAIL) X(COPY_NUMBER) X(COPY_TEXT) X(SHARE) \
    X(MOVE) X(FREE) X(JUMP) X(JUMP_UNLESS) X(REPEAT_IF) X(SWITCH) X(CALL) X(LOOP) X(SELECT) \
    X(REQUIRE) X(REQUIRE_WITHIN) X(DIMENSION) X(GET) X(GET_ROW) X(TRY_SET) X(APPEND) \
    X(RECALL) X(REMEMBER) X(JOIN_TEXTS) X(SAME_TEXT) X(NOT) \
    X(REMAINDER_INT) X(FLOOR_DIVIDE_INT) X(AND) X(XOR) X(INT32_TO_INT) X(INT_TO_FLOAT) \
    X(INT_TO_BOOL) X(BOOL_TO_INT) PL_LOOP_OF_TYPE(X, INT) PL_LOOP_OF_TYPE(X, FLOAT)
/* clang-format on */

#define PL_LOOP_NAME(name) #name " "
/* In the order of their opcodes. */
#define PL_LOOP_NAMES PL_LOOP_INSTRUCTIONS(PL_LOOP_NAME)

#endif

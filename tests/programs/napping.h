#ifndef TESTS_NAPPING_H
#define TESTS_NAPPING_H

/* From now on, this thread's naps in MPI grow with the time that passes. Until it is first called,
 * they stay short. */
void napping_begin_wait(void);

#endif

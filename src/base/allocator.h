#pragma once

// The whole process takes its memory from mimalloc, which is quicker than the C library when one thread frees
// what another allocated. Sanitizers bring their own allocator.

namespace freshet {

// Gives the kernel the memory that has been freed, which the allocator would otherwise keep.
void ReturnFreeMemory();

}  // namespace freshet

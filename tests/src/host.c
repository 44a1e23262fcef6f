// Runs a kernel on the host. Each work-item of a workgroup is a coroutine that yields at barriers.
//
// Standard input holds 32-bit words for the grid, the block and the number of arguments, then each
// argument's size and bytes. Standard output gets the bytes of each argument after the run.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { MAX_ITEMS = 1024, MAX_ARGUMENTS = 256, STACK_BYTES = 256 << 10, BUFFER_ALIGNMENT = 256 };

// Calls the kernel. Each pointer is a buffer, or the address of a scalar.
void host_entry(void **arguments);

static uint32_t grid[3], block[3], group, item;
static void *arguments[MAX_ARGUMENTS];
static ucontext_t scheduler, items[MAX_ITEMS];
static bool finished[MAX_ITEMS];

static uint32_t coordinate(uint32_t index, const uint32_t *extent, int axis) {
  for (int inner = 0; inner < axis; inner++) index /= extent[inner];
  return index % extent[axis];
}

uint32_t host_item_id(int axis) { return coordinate(item, block, axis); }
uint32_t host_group_id(int axis) { return coordinate(group, grid, axis); }
uint32_t host_group_size(int axis) { return block[axis]; }
uint32_t host_group_count(int axis) { return grid[axis]; }
void host_barrier(void) { swapcontext(&items[item], &scheduler); }

static void run_item(void) {
  host_entry(arguments);
  finished[item] = true;
}

static void run_group(uint32_t size, char *stacks) {
  for (item = 0; item < size; item++) {
    getcontext(&items[item]);
    items[item].uc_stack.ss_sp = stacks + (size_t)item * STACK_BYTES;
    items[item].uc_stack.ss_size = STACK_BYTES;
    items[item].uc_link = &scheduler;
    makecontext(&items[item], run_item, 0);
    finished[item] = false;
  }
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (item = 0; item < size; item++) {
      if (!finished[item]) swapcontext(&scheduler, &items[item]);
      waiting |= !finished[item];
    }
  }
}

static void receive(void *place, size_t size) {
  if (!place || fread(place, 1, size, stdin) != size) abort();
}

int main(void) {
  uint32_t count, sizes[MAX_ARGUMENTS];
  receive(grid, sizeof grid);
  receive(block, sizeof block);
  receive(&count, sizeof count);
  uint32_t size = block[0] * block[1] * block[2];
  if (count > MAX_ARGUMENTS || size > MAX_ITEMS) abort();
  for (uint32_t i = 0; i < count; i++) {
    receive(&sizes[i], sizeof sizes[i]);
    size_t padded = (sizes[i] / BUFFER_ALIGNMENT + 1) * BUFFER_ALIGNMENT;
    arguments[i] = aligned_alloc(BUFFER_ALIGNMENT, padded);
    receive(arguments[i], sizes[i]);
  }

  char *stacks = malloc((size_t)size * STACK_BYTES);
  if (!stacks) abort();
  for (group = 0; group < grid[0] * grid[1] * grid[2]; group++) run_group(size, stacks);

  for (uint32_t i = 0; i < count; i++) fwrite(arguments[i], 1, sizes[i], stdout);
  return 0;
}

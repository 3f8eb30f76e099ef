#include "tests/simulation/heap.h"

#include <array>
#include <cstdlib>
#include <new>

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace ketamux::simulation {
namespace {

struct alignas(16) HeapHeader {
  size_t grains;
  union {
    bool is_charged;
    HeapHeader* next_spare;
  };
};
constexpr size_t kGrain = sizeof(HeapHeader);

// Small pieces are reused without a call to malloc, which would take a tenth of the simulation's time.
std::array<HeapHeader*, 64> spares_by_grains{};

}  // namespace
}  // namespace ketamux::simulation

[[gnu::noinline]] void* operator new(size_t size) {
  using namespace ketamux::simulation;
  const size_t grains = (size + kGrain - 1) / kGrain;
  HeapHeader* header = grains < spares_by_grains.size() ? spares_by_grains[grains] : nullptr;
  if (header != nullptr) {
    spares_by_grains[grains] = header->next_spare;
  } else {
    header = static_cast<HeapHeader*>(std::malloc((grains + 1) * kGrain));
    if (header == nullptr) throw std::bad_alloc();
  }
  *header = {grains, {HeapCharge::is_on}};
  if (HeapCharge::is_on) HeapCharge::bytes += grains * kGrain;
  return header + 1;
}

[[gnu::noinline]] void operator delete(void* piece) noexcept {
  using namespace ketamux::simulation;
  if (piece == nullptr) return;
  HeapHeader* const header = static_cast<HeapHeader*>(piece) - 1;
  if (header->is_charged) HeapCharge::bytes -= header->grains * kGrain;
  if (header->grains >= spares_by_grains.size()) return std::free(header);
  header->next_spare = std::exchange(spares_by_grains[header->grains], header);
}

void operator delete(void* piece, size_t /*size*/) noexcept { operator delete(piece); }

#endif

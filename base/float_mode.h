#pragma once

#include <cstdint>

namespace vlm {

/// While it lives, this thread rounds to nearest, traps nothing and treats subnormals as zero,
/// whatever the host program chose. Subnormals cost some CPUs a hundred cycles each.
class KernelFloatMode {
 public:
  KernelFloatMode() { write(kKernelMode); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode() { write(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kKernelMode = 0x9FC0;  // MXCSR: FTZ, every mask, DAZ.
  static std::uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kKernelMode = 1 << 24;  // FPCR: FZ.
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr std::uint64_t kKernelMode = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  std::uint64_t saved_ = read();
};

}  // namespace vlm

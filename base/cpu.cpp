#include "base/cpu.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <vector>

#include "base/cgroups.h"

namespace vlm {
namespace {

namespace fs = std::filesystem;

CpuFeatures detect_features() {
  CpuFeatures features;
#if defined(__x86_64__)
  // The compiler's checks include the operating system's support for the registers. The few
  // features that older compilers cannot name are read from CPUID.
  const auto cpuid = [](unsigned leaf, unsigned subleaf) {
    struct {
      unsigned eax, ebx, ecx, edx;
    } out{};
    __get_cpuid_count(leaf, subleaf, &out.eax, &out.ebx, &out.ecx, &out.edx);
    return out;
  };
  constexpr unsigned kAvxVnni = 1U << 4;
  constexpr unsigned kAmxBf16TileInt8 = 1U << 22 | 1U << 24 | 1U << 25;
  __builtin_cpu_init();
  features.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  (cpuid(1, 0).ecx & bit_F16C) != 0;
  features.avx_vnni = features.avx2 && (cpuid(7, 1).eax & kAvxVnni) != 0;
  features.avx512 = features.avx2 && __builtin_cpu_supports("avx512f") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  features.avx512_bf16 = features.avx512 && __builtin_cpu_supports("avx512bf16");
  features.amx = features.avx512_bf16 && (cpuid(7, 0).edx & kAmxBf16TileInt8) == kAmxBf16TileInt8;
#elif defined(__aarch64__)
  features.neon_dotprod = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  features.neon_i8mm = features.neon_dotprod && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
#endif
  return features;
}

std::vector<int> allowed_cpus() {
  constexpr int kMostCpus = 8192;  // The kernel's own limit.
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> mask{};
  std::vector<int> cpus;
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return cpus;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

/// The CPUs that one group allows, under either version of cgroups. "max" and -1 mean no limit.
std::optional<double> quota_of_group(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

const CpuFeatures& cpu_features() {
  static const CpuFeatures features = detect_features();
  return features;
}

bool request_amx_permission() {
#if defined(__x86_64__)
  constexpr long kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr long kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

std::string cpu_name() {
  std::map<std::string, std::string> fields;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::size_t value = line.find(": ");
    if (value == std::string::npos) continue;
    fields[line.substr(0, line.find_first_of("\t:"))] = line.substr(value + 2);
  }
  if (fields.contains("CPU part")) {
    return fmt::format("Arm (implementer {}, part {})", fields["CPU implementer"],
                       fields["CPU part"]);
  }
  return fmt::format("{} (family {}, model {})", fields["model name"], fields["cpu family"],
                     fields["model"]);
}

int count_physical_cores(std::span<const int> cpus, const fs::path& root) {
  std::set<int> cores;  // Each is known by its first hardware thread.
  for (const int cpu : cpus) {
    std::ifstream siblings(
        root / fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    int first = 0;
    cores.insert(siblings >> first ? first : cpu);
  }
  return static_cast<int>(cores.size());
}

std::optional<double> cgroup_cpu_quota(const fs::path& root) {
  std::optional<double> smallest;
  for (const fs::path& group : binding_cgroups("cpu", root)) {
    if (const auto quota = quota_of_group(group)) {
      smallest = std::min(*quota, smallest.value_or(*quota));
    }
  }
  return smallest;
}

int default_thread_count() {
  int threads = count_physical_cores(allowed_cpus(), "/");
  if (const auto quota = cgroup_cpu_quota("/")) {
    threads = static_cast<int>(std::min<double>(threads, *quota));
  }
  return std::max(threads, 1);
}

}  // namespace vlm

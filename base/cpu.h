#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace vlm {

/// Instruction sets that both the CPU and the operating system support.
struct CpuFeatures {
  bool avx2 = false;  ///< With FMA and F16C.
  bool avx_vnni = false;
  bool avx512 = false;  ///< F, BW, DQ, VL and VNNI.
  bool avx512_bf16 = false;
  bool amx = false;  ///< Tiles, int8 and bf16. Using them needs request_amx_permission().
  bool neon_dotprod = false;
  bool neon_i8mm = false;
};

const CpuFeatures& cpu_features();

/// Asks Linux to let this process use AMX tiles.
bool request_amx_permission();

/// The maker's name for the CPU, with its family and model where the name alone is vague.
std::string cpu_name();

/// One thread for each physical core that this process may run on, within its cgroup's quota.
int default_thread_count();

/// The parts of default_thread_count(), on a file system rooted at `root`.
int count_physical_cores(std::span<const int> cpus, const std::filesystem::path& root);
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace vlm

#include "kernels/table.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "base/cpu.h"
#include "base/error.h"

#define VLM_DECLARE_ISA(isa)       \
  namespace isa {                  \
  extern const KernelTable kTable; \
  }

namespace vlm::kernels {

VLM_DECLARE_ISA(portable)
VLM_DECLARE_ISA(avx2)
VLM_DECLARE_ISA(avxvnni)
VLM_DECLARE_ISA(avx512_vnni)
VLM_DECLARE_ISA(avx512_bf16)
VLM_DECLARE_ISA(amx)
VLM_DECLARE_ISA(emulated_amx_portable)
VLM_DECLARE_ISA(emulated_amx_avx512)
VLM_DECLARE_ISA(neon_plain)
VLM_DECLARE_ISA(neon_dotprod)
VLM_DECLARE_ISA(neon_i8mm)

namespace {

constexpr std::array kIsas {
  Isa{"portable", portable::kTable, [] { return true; }},
#if defined(VLM_HAS_AVX2)
      Isa{"avx2", avx2::kTable, [] { return cpu_features().avx2; }},
#endif
#if defined(VLM_HAS_AVXVNNI)
      Isa{"avxvnni", avxvnni::kTable, [] { return cpu_features().avx_vnni; }},
#endif
#if defined(VLM_HAS_AVX512)
      Isa{"avx512-vnni", avx512_vnni::kTable, [] { return cpu_features().avx512; }},
      Isa{"avx512-bf16", avx512_bf16::kTable, [] { return cpu_features().avx512_bf16; }},
#endif
#if defined(VLM_HAS_AMX)
      // It has passed on emulated tiles only, so it is not yet a default.
      Isa{"amx", amx::kTable, [] { return cpu_features().amx && request_amx_permission(); }, false},
#endif
#if defined(VLM_EMULATE_TILES)
      Isa{"emulated-amx-portable", emulated_amx_portable::kTable, [] { return true; }, false},
      Isa{"emulated-amx-avx512", emulated_amx_avx512::kTable,
          [] { return cpu_features().avx512_bf16; }, false},
#endif
#if defined(VLM_HAS_NEON)
      Isa{"neon-plain", neon_plain::kTable, [] { return true; }},
      Isa{"neon-dotprod", neon_dotprod::kTable, [] { return cpu_features().neon_dotprod; }},
      Isa{"neon-i8mm", neon_i8mm::kTable, [] { return cpu_features().neon_i8mm; }},
#endif
};

std::string_view family_of(const Isa& isa) {
  return isa.by_default ? isa.name.substr(0, isa.name.find('-')) : isa.name;
}

[[noreturn]] void fail_unknown(std::string_view ceiling) {
  std::string names;
  std::string_view family;
  for (const Isa& isa : kIsas) {
    if (family_of(isa) != family && family_of(isa) != isa.name) {
      names += fmt::format("{}, ", family_of(isa));
    }
    family = family_of(isa);
    names += fmt::format("{}{}", isa.name, &isa == &kIsas.back() ? "" : ", ");
  }
  fail(ErrorCode::InvalidArgument, "VLM_ISA is '{}', but it must be one of {}", ceiling, names);
}

}  // namespace

std::span<const Isa> all_isas() { return kIsas; }

const Isa& choose_isa(std::string_view ceiling) {
  const auto highest = std::find_if(kIsas.rbegin(), kIsas.rend(), [&](const Isa& isa) {
    return ceiling.empty() || ceiling == isa.name || ceiling == family_of(isa);
  });
  if (highest == kIsas.rend()) fail_unknown(ceiling);
  return *std::find_if(highest, kIsas.rend(), [&](const Isa& isa) {
    return (isa.by_default || isa.name == ceiling) && isa.runs_here();
  });
}

const Isa& default_isa() {
  const char* ceiling = std::getenv("VLM_ISA");
  return choose_isa(ceiling != nullptr ? ceiling : "");
}

}  // namespace vlm::kernels

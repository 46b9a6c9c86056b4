#include "base/available_memory.h"

#include <catch2/catch.hpp>

#include "tests/support/temporary_folder.h"

namespace vlm {
namespace {

constexpr const char* kMachine = "MemTotal: 9000 kB\nHugePages_Free: 0\nMemAvailable:   8000 kB\n";

TEST_CASE("without a limit, the machine's memory is available") {
  const test::TemporaryFolder root;
  CHECK(available_memory(root.path()) > Index{1} << 50);
  root.write("proc/meminfo", kMachine);
  root.write("proc/self/cgroup", "4:memory:/job\n0::/job\n");
  root.write("sys/fs/cgroup/job/memory.max", "max\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9223372036854771712\n");
  CHECK(available_memory(root.path()) == 8000 * 1024);
}

TEST_CASE("the tightest group decides, and its cached files count as free") {
  const test::TemporaryFolder root;
  root.write("proc/meminfo", kMachine);
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/app/memory.max", "1000\n");
  root.write("sys/fs/cgroup/pod/app/memory.current", "900\n");
  // Shared memory is among the files, and cannot be dropped.
  root.write("sys/fs/cgroup/pod/app/memory.stat",
             "anon 300\nfile 600\nshmem 100\ninactive_file 200\nactive_file 300\n");
  CHECK(available_memory(root.path()) == 600);
  root.write("sys/fs/cgroup/pod/app/memory.high", "950\n");
  CHECK(available_memory(root.path()) == 550);
  root.write("sys/fs/cgroup/pod/memory.max", "5000\n");
  root.write("sys/fs/cgroup/pod/memory.current", "4800\n");  // Another container's, mostly.
  CHECK(available_memory(root.path()) == 200);
  root.write("sys/fs/cgroup/pod/memory.current", "5100\n");
  CHECK(available_memory(root.path()) == 0);
}

TEST_CASE("the first version of cgroups limits memory too") {
  const test::TemporaryFolder root;
  root.write("proc/meminfo", kMachine);
  root.write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
  // A container sees its own group at the top.
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
  root.write("sys/fs/cgroup/memory/memory.stat",
             "active_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n");
  CHECK(available_memory(root.path()) == 400);
}

}  // namespace
}  // namespace vlm

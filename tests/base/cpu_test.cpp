#include "base/cpu.h"

#include <fmt/core.h>
#include <sched.h>

#include <catch2/catch.hpp>
#include <thread>
#include <vector>

#include "tests/support/temporary_folder.h"

namespace vlm {
namespace {

TEST_CASE("hardware threads of one core count once") {
  const test::TemporaryFolder root;
  const std::vector<std::string> siblings{"0,2", "1,3", "0,2", "1,3", "4-5", "4-5"};
  for (std::size_t cpu = 0; cpu < siblings.size(); ++cpu) {
    root.write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu),
               siblings[cpu]);
  }
  CHECK(count_physical_cores(std::vector{0, 1, 2, 3, 4, 5}, root.path()) == 3);
  CHECK(count_physical_cores(std::vector{0, 2}, root.path()) == 1);
  CHECK(count_physical_cores(std::vector{8, 9}, root.path()) == 2);  // No topology is known.
}

TEST_CASE("the quota is the smallest of a group's and its parents'") {
  const test::TemporaryFolder root;
  CHECK_FALSE(cgroup_cpu_quota(root.path()));
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  CHECK_FALSE(cgroup_cpu_quota(root.path()));
  root.write("sys/fs/cgroup/pod/cpu.max", "400000 100000\n");
  CHECK(cgroup_cpu_quota(root.path()) == 4);
  root.write("sys/fs/cgroup/cpu.max", "125000 50000\n");  // As a container sees its own.
  CHECK(cgroup_cpu_quota(root.path()) == 2.5);
}

TEST_CASE("the first version of cgroups has a quota too") {
  const test::TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/job\n4:cpu,cpuacct:/job\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(cgroup_cpu_quota(root.path()));
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "300000\n");
  CHECK(cgroup_cpu_quota(root.path()) == 3);
}

TEST_CASE("the default thread count obeys affinity") {
  int threads = 0;
  std::thread([&] {
    cpu_set_t only_this{};
    CPU_SET(sched_getcpu(), &only_this);
    if (sched_setaffinity(0, sizeof only_this, &only_this) == 0) threads = default_thread_count();
  }).join();
  CHECK(threads == 1);
}

}  // namespace
}  // namespace vlm

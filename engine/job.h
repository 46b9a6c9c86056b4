#pragma once

#include <exception>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "engine/cache.h"
#include "engine/channel.h"
#include "engine/gate.h"
#include "engine/transcript.h"
#include "engine/writer.h"
#include "loaders/image/image.h"
#include "models/layers/sequence.h"
#include "models/vision.h"

namespace vlm::engine {

/// One of a prompt's images. It arrives with either its embeddings or its views.
struct JobImage {
  ImageKey key{};
  models::ImagePlan plan;
  std::vector<Index> rows;  ///< Where its placeholders are.
  Embeddings embeddings;
  std::vector<loaders::Image> views;
};

/// A request, ready for the engine's thread. It borrows nothing from its caller, who may leave.
struct Order {
  Transcript transcript;
  /// For each of its rows and the next, or empty if each lies at its number.
  std::vector<models::Position> positions;
  /// The lengths at which to store a recurrent sequence. Any other is stored after each pass.
  std::set<Index> snapshots;
  std::vector<JobImage> images;
  Gate::Permit pixel_permit;  ///< Held while any image has views.
  Writer writer;
  std::shared_ptr<Channel> channel;
};

/// An order under way: first its images are encoded, then its rows go through the decoder.
class Job {
 public:
  Job(Order order, models::Sequence sequence, Index width, Cache& cache);

  /// Whether it has finished or failed.
  bool ended() const { return ended_; }
  /// Whether it needs no more work: it has ended, or its caller has left.
  bool over() const { return ended_ || order_.channel->abandoned(); }
  bool in_prompt() const { return position() < transcript().prompt_length(); }
  Index position() const { return sequence_.length(); }
  const Transcript& transcript() const { return order_.transcript; }

  /// Skips what the cache knows of the prompt, which other jobs may have added since last time.
  void reuse_cache();

  bool needs_encoding() const { return views_left() > 0; }
  /// The tower has been packing since `start`. What this job waited of that counts as encoding.
  void count_packing(Clock::time_point start);
  /// Encodes the next image.
  void encode(models::Vision& vision, kernels::Compute& compute);

  /// The mode of the next row, and how many rows of that mode are ready to run in one pass.
  kernels::RowMode mode() const { return transcript().mode(position()); }
  Index ready_rows() const;

  /// The next `rows` rows, for a pass. The one that ends the transcript asks for logits.
  models::Span span(Index rows);
  /// Tells the caller that the pass under way has done the work of `rows` of this job's rows.
  void report_rows(Index rows);
  /// Goes on from a pass that held span() and took `time`. `logits` are the rows it asked for.
  void advance(Rows logits, Clock::duration time, Distribution& scratch);

  void fail(std::exception_ptr error) noexcept;
  /// Lets later jobs resume from the rows so far.
  void store_prefix() noexcept { cache_.store_prefix(transcript(), sequence_); }

 private:
  void snapshot_branch();
  Index views_left() const;
  void place_embeddings(const JobImage& image);
  void drop_views(JobImage& image);
  void append(TokenId token);

  Order order_;
  models::Sequence sequence_;
  Index width_;
  Cache& cache_;
  std::vector<const float*> row_embeddings_;  ///< For each row of a prompt that has images.
  Clock::time_point submitted_at_ = Clock::now();
  PromptProgress progress_;
  bool ended_ = false;
};

}  // namespace vlm::engine

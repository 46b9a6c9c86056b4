#pragma once

#include <exception>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "engine/cache.h"
#include "engine/channel.h"
#include "engine/gate.h"
#include "engine/speculation/draft.h"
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
  /// For each of the prompt's rows and some after, or empty if each lies at its number.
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

  /// How many guesses the next pass could keep. It is 0 in a prompt.
  Index draft_room() const;
  Draft& draft() { return draft_; }
  models::DraftContext* draft_context() const { return sequence_.draft_context(); }
  /// Goes on without drafts, and stores no more prefixes: later jobs would find no context in them.
  void lose_draft_context();

  /// The next `rows` rows and the draft's, for a pass. From the row that ends the transcript on,
  /// they ask for logits.
  models::Span span(Index rows);
  /// Tells the caller that the pass under way has done the work of `rows` of this job's rows.
  void report_rows(Index rows);
  /// Follows a pass that held span() and took `time`. Writes a token from each row of `logits` in
  /// turn, for as long as the next row holds that token.
  void write(Rows logits, Clock::duration time, Distribution& scratch);
  /// How many of the draft's rows that kept.
  Index accepted() const { return accepted_; }
  /// Follows write(), once the kept rows are committed. Stores them, and ends a whole answer.
  void settle() noexcept;

  void fail(std::exception_ptr error) noexcept;
  /// Lets later jobs resume from the rows so far.
  void store_prefix() noexcept;

 private:
  void snapshot_branch();
  Index views_left() const;
  void place_embeddings(const JobImage& image);
  void drop_views(JobImage& image);

  Order order_;
  models::Sequence sequence_;
  Index width_;
  Cache& cache_;
  std::vector<const float*> row_embeddings_;  ///< For each row of a prompt that has images.
  Clock::time_point submitted_at_ = Clock::now();
  PromptProgress progress_;
  Draft draft_;
  Index accepted_ = 0;
  bool pass_has_prompt_ = false;
  bool lost_draft_context_ = false;
  bool ended_ = false;
};

}  // namespace vlm::engine

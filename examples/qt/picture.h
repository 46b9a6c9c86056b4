#pragma once

#include <vlm/vlm.h>

#include <QByteArray>
#include <QImage>
#include <QString>
#include <optional>

class QMimeData;

/// A file, or pixels. vlm reads a file by itself, so it may be of a kind that Qt cannot show.
class Picture {
 public:
  static bool is_in(const QMimeData* data);
  static std::optional<Picture> from(const QMimeData* data);

  /// Null if Qt cannot read the file.
  const QImage& pixels() const { return pixels_; }
  QString file_name() const;

  /// It borrows from this picture.
  vlm_part part() const;

 private:
  QByteArray path_;
  QImage pixels_;
};

#include "picture.h"

#include <QFileInfo>
#include <QImageReader>
#include <QMimeData>
#include <QUrl>

namespace {

/// Empty for a web address too.
QString first_file(const QMimeData& data) { return data.urls().value(0).toLocalFile(); }

}  // namespace

bool Picture::is_in(const QMimeData* data) {
  return data != nullptr && (data->hasImage() || !first_file(*data).isEmpty());
}

std::optional<Picture> Picture::from(const QMimeData* data) {
  if (!is_in(data)) return std::nullopt;
  Picture picture;
  if (const QString path = first_file(*data); !path.isEmpty()) {
    QImageReader reader(path);
    reader.setAutoTransform(true);
    picture.path_ = path.toUtf8();
    picture.pixels_ = reader.read();
  } else {
    picture.pixels_ = data->imageData().value<QImage>().convertToFormat(QImage::Format_RGBA8888);
    if (picture.pixels_.isNull()) return std::nullopt;
  }
  return picture;
}

QString Picture::file_name() const { return QFileInfo(QString::fromUtf8(path_)).fileName(); }

vlm_part Picture::part() const {
  if (!path_.isEmpty()) return vlm_image_file_part(path_.constData());
  return vlm_image_pixels_part(pixels_.constBits(), pixels_.width(), pixels_.height(),
                               VLM_PIXELS_RGBA, pixels_.bytesPerLine());
}

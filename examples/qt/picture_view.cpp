#include "picture_view.h"

#include <QPainter>
#include <QStyle>

PictureView::PictureView() {
  setFrameShape(QFrame::StyledPanel);
  setMinimumSize(240, 240);
}

void PictureView::set_picture(const Picture& picture) {
  caption_ = picture.file_name();
  pixels_ = picture.pixels();
  scaled_ = QImage();
  update();
}

void PictureView::paintEvent(QPaintEvent* event) {
  QFrame::paintEvent(event);
  QPainter painter(this);
  if (pixels_.isNull()) {
    painter.drawText(contentsRect(), Qt::AlignCenter, caption_);
    return;
  }
  const QSize fit = pixels_.size().scaled(contentsRect().size(), Qt::KeepAspectRatio);
  if (const QSize on_screen = fit * devicePixelRatio(); scaled_.size() != on_screen) {
    scaled_ = pixels_.scaled(on_screen, Qt::IgnoreAspectRatio, Qt::SmoothTransformation);
  }
  painter.drawImage(QStyle::alignedRect(layoutDirection(), Qt::AlignCenter, fit, contentsRect()),
                    scaled_);
}

// Works the example's window with keys, clicks, drops and the clipboard. test_desktop_app.py gives
// it MODEL, PICTURE, QUESTION and the ANSWER to expect, and an ENDLESS_MODEL.

#include "window.h"

#include <QClipboard>
#include <QDropEvent>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QSignalSpy>
#include <QTest>

namespace {

constexpr int kPatienceMs = 120'000;

struct App {
  explicit App(const char* model) : window(qEnvironmentVariable(model)) {
    window.show();
    QVERIFY(QTest::qWaitForWindowExposed(&window));
    question->setText(qEnvironmentVariable("QUESTION"));
  }

  bool drop(const QUrl& url) {
    QMimeData data;
    data.setUrls({url});
    // Through the native window, which finds the widget under the pointer.
    const QPoint place = answer->mapTo(&window, answer->rect().center());
    const Qt::DropActions actions = Qt::CopyAction | Qt::MoveAction;
    QDragEnterEvent enter(place, actions, &data, Qt::LeftButton, Qt::ShiftModifier);
    QApplication::sendEvent(window.windowHandle(), &enter);
    if (!enter.isAccepted()) return false;
    QDropEvent release(place, actions, &data, Qt::LeftButton, Qt::ShiftModifier);
    QApplication::sendEvent(window.windowHandle(), &release);
    return release.isAccepted() && release.dropAction() == Qt::CopyAction;
  }

  bool drop_picture() { return drop(QUrl::fromLocalFile(qEnvironmentVariable("PICTURE"))); }
  bool finishes() const {
    return QTest::qWaitFor([&] { return ask->isEnabled(); }, kPatienceMs);
  }
  bool writes() const {
    return QTest::qWaitFor([&] { return !answer->document()->isEmpty(); }, kPatienceMs);
  }

  Window window;
  QLineEdit* question = window.findChild<QLineEdit*>();
  QPushButton* ask = window.findChildren<QPushButton*>().at(0);
  QPushButton* cancel = window.findChildren<QPushButton*>().at(1);
  QPlainTextEdit* answer = window.findChild<QPlainTextEdit*>();
  QLabel* status = window.findChild<QLabel*>();
  QProgressBar* progress = window.findChild<QProgressBar*>();
};

/// As a text field holds it, with its own line ends.
QString expected_answer() {
  QFile file(qEnvironmentVariable("ANSWER"));
  file.open(QFile::ReadOnly);
  return QPlainTextEdit(QString::fromUtf8(file.readAll())).toPlainText();
}

}  // namespace

class WindowTest : public QObject {
  Q_OBJECT

 private slots:
  void a_dropped_file_is_answered_with_progress() {
    App app("MODEL");
    QVERIFY(!app.ask->isEnabled());
    QVERIFY(!app.drop(QUrl("http://localhost/cat.png")));
    QVERIFY(app.drop_picture());
    const QSignalSpy pieces(app.answer, &QPlainTextEdit::textChanged);
    const QSignalSpy steps(app.progress, &QProgressBar::valueChanged);
    QTest::mouseClick(app.ask, Qt::LeftButton);
    QVERIFY(app.progress->isVisible());
    QVERIFY(app.finishes());
    QCOMPARE(app.answer->toPlainText(), expected_answer());
    QVERIFY(pieces.size() > 3);
    QVERIFY(steps.size() > 3);
  }

  void pasted_pixels_get_the_same_answer() {
    App app("MODEL");
    QGuiApplication::clipboard()->setImage(QImage(qEnvironmentVariable("PICTURE")));
    QTest::keySequence(app.question, QKeySequence::Paste);
    QTest::keyClick(app.question, Qt::Key_Return);
    QVERIFY(app.finishes());
    QCOMPARE(app.answer->toPlainText(), expected_answer());
  }

  void pasted_text_goes_to_the_question() {
    App app("MODEL");
    app.question->clear();
    QGuiApplication::clipboard()->setText("Why?");
    QTest::keySequence(app.question, QKeySequence::Paste);
    QCOMPARE(app.question->text(), "Why?");
  }

  void an_answer_can_be_cancelled_again_and_again() {
    App app("ENDLESS_MODEL");
    QVERIFY(app.drop_picture());
    for (int round = 0; round < 2; ++round) {
      QTest::mouseClick(app.ask, Qt::LeftButton);
      QVERIFY(app.writes());
      QTest::mouseClick(app.cancel, Qt::LeftButton);
      QVERIFY(app.finishes());
      QCOMPARE(app.status->text(), "Cancelled");
    }
    QVERIFY(app.drop_picture());
    QVERIFY(app.answer->document()->isEmpty());
  }

  void the_window_can_close_in_mid_answer() {
    App app("ENDLESS_MODEL");
    QVERIFY(app.drop_picture());
    QTest::mouseClick(app.ask, Qt::LeftButton);
    QVERIFY(app.writes());
    QVERIFY(app.window.close());
  }

  void an_error_is_shown_as_plain_text() {
    App app("MODEL");
    QVERIFY(app.drop(QUrl::fromLocalFile("/absent/<b>.png")));
    QTest::mouseClick(app.ask, Qt::LeftButton);
    QVERIFY(app.finishes());
    QVERIFY(app.status->text().contains("<b>.png"));
    QCOMPARE(app.status->textFormat(), Qt::PlainText);
  }
};

QTEST_MAIN(WindowTest)
#include "window_test.moc"

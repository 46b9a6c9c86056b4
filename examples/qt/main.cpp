// Drop or paste a picture, ask about it, and watch the answer arrive.

#include <QApplication>
#include <QCommandLineParser>

#include "window.h"

int main(int argc, char** argv) {
  const QApplication application(argc, argv);
  QCommandLineParser parser;
  const QCommandLineOption model({"m", "model"}, "A model's path, or the name of a downloaded one.",
                                 "MODEL", "HuggingFaceTB/SmolVLM-256M-Instruct");
  parser.addOption(model);
  parser.addHelpOption();
  parser.process(application);

  Window window(parser.value(model));
  window.show();
  return QApplication::exec();
}

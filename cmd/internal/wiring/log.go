package wiring

import (
	"context"
	"os"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// NewLog makes a log on stderr, as json or text. The Redis client's own messages go to it too.
func NewLog(level, format string) *zap.Logger {
	log := zap.NewNop()
	if least, err := zapcore.ParseLevel(level); err == nil { // The one other level is "off".
		config := zap.NewProductionEncoderConfig()
		config.EncodeTime = zapcore.ISO8601TimeEncoder
		encoder := zapcore.NewJSONEncoder(config)
		if format == "text" {
			encoder = zapcore.NewConsoleEncoder(config)
		}
		log = zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), least))
	}
	redis.SetLogger(redisLog{log.Sugar()})
	return log
}

type redisLog struct{ log *zap.SugaredLogger }

func (l redisLog) Printf(_ context.Context, format string, args ...any) { l.log.Warnf(format, args...) }

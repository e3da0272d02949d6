import java.io.File;
import org.apache.pinot.common.metadata.segment.SegmentZKMetadata;
import org.apache.pinot.segment.local.indexsegment.mutable.MutableSegmentImpl;
import org.apache.pinot.segment.local.io.writer.impl.DirectMemoryManager;
import org.apache.pinot.segment.local.realtime.converter.RealtimeSegmentConverter;
import org.apache.pinot.segment.local.realtime.impl.RealtimeSegmentConfig;
import org.apache.pinot.segment.local.realtime.impl.RealtimeSegmentStatsHistory;
import org.apache.pinot.segment.local.segment.creator.TransformPipeline;
import org.apache.pinot.segment.spi.creator.SegmentVersion;
import org.apache.pinot.spi.config.table.SegmentZKPropsConfig;
import org.apache.pinot.spi.data.readers.GenericRow;
import org.apache.pinot.spi.data.readers.RecordReader;

/** Builds a segment as a server does when it commits a stream's rows. Only this path writes CLP v2. */
final class Consumer {
  private static final int CAPACITY = 1_000_000;

  static void commit(Table table, RecordReader rows, String name, File work) throws Exception {
    String tableName = table.config().getTableName();
    boolean nulls = table.config().getIndexingConfig().isNullHandlingEnabled();
    RealtimeSegmentConfig config = new RealtimeSegmentConfig.Builder(table.config(), table.schema())
        .setTableNameWithType(tableName).setSegmentName(name).setStreamName("rows").setSchema(table.schema())
        .setTimeColumnName(table.config().getValidationConfig().getTimeColumnName())
        .setCapacity(CAPACITY).setAvgNumMultiValues(2).setDefaultNullHandlingEnabled(nulls)
        .setSegmentZKMetadata(new SegmentZKMetadata(name)).setMemoryManager(new DirectMemoryManager(name))
        .setStatsHistory(RealtimeSegmentStatsHistory.deserializeFrom(new File(work, "stats")))
        .setConsumerDir(new File(work, "consumer").getPath()).build();
    MutableSegmentImpl consuming = new MutableSegmentImpl(config, null);
    try {
      TransformPipeline pipeline = new TransformPipeline(table.config(), table.schema());
      while (rows.hasNext()) {
        for (GenericRow row : pipeline.processRow(rows.next(new GenericRow())).getTransformedRows()) {
          consuming.index(row, null);
        }
      }
      SegmentZKPropsConfig offsets = new SegmentZKPropsConfig();
      offsets.setStartOffset("0");
      offsets.setEndOffset(Integer.toString(consuming.getNumDocsIndexed()));
      new RealtimeSegmentConverter(consuming, offsets, work.getPath(), table.schema(), tableName, table.config(), name, nulls)
          .build(SegmentVersion.v3, null);
    } finally {
      consuming.destroy();
    }
  }
}

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableUtil;
import org.apache.iceberg.data.GenericFileWriterFactory;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetReaders;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.deletes.PositionDeleteWriter;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.parquet.Parquet;

/**
 * Deletes one user's rows from a table without earlier deletes, and prints how long that took. The library has no
 * row-level delete of its own, so this does what an engine does: find the positions in parallel, and commit them.
 */
public final class Delete {
  private record Position(String path, long index) {}

  public static void main(String[] args) throws IOException {
    Configuration conf = new Configuration();
    conf.set("fs.file.impl", "LakeJudge$PlainFiles");
    Table table = new HadoopTables(conf).load(args[0]);
    String user = args[1];

    long began = System.nanoTime();
    Expression filter = Expressions.equal("user_id", user);
    List<FileScanTask> tasks = new ArrayList<>();
    try (CloseableIterable<FileScanTask> planned = table.newScan().filter(filter).planFiles()) {
      planned.forEach(tasks::add);
    }
    tasks.sort(Comparator.comparing(task -> task.file().location()));
    List<Position> positions = tasks.parallelStream().flatMap(task -> find(table, task, filter, user).stream()).toList();
    RowDelta commit = table.newRowDelta().validateFromSnapshot(table.currentSnapshot().snapshotId());
    (TableUtil.formatVersion(table) < 3 ? positionDeletes(table, positions) : vectors(table, positions)).forEach(commit::addDeletes);
    commit.commit();
    System.out.println("{\"seconds\": " + (System.nanoTime() - began) / 1e9 + "}");
    System.exit(0);
  }

  private static List<Position> find(Table table, FileScanTask task, Expression filter, String user) {
    Schema projection = new Schema(table.schema().findField("user_id"), MetadataColumns.ROW_POSITION);
    List<Position> found = new ArrayList<>();
    try (CloseableIterable<Record> rows =
        Parquet.read(table.io().newInputFile(task.file()))
            .project(projection)
            .filter(filter)
            .reuseContainers()
            .createReaderFunc(stored -> GenericParquetReaders.buildReader(projection, stored))
            .build()) {
      for (Record row : rows) {
        if (user.equals(row.get(0))) {
          found.add(new Position(task.file().location(), row.get(1, Long.class)));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return found;
  }

  private static List<DeleteFile> positionDeletes(Table table, List<Position> positions) throws IOException {
    PositionDeleteWriter<Record> writer =
        new GenericFileWriterFactory.Builder(table)
            .deleteFileFormat(FileFormat.PARQUET)
            .build()
            .newPositionDeleteWriter(files(table, FileFormat.PARQUET).newOutputFile(), table.spec(), null);
    try (writer) {
      positions.forEach(p -> writer.write(PositionDelete.<Record>create().set(p.path(), p.index())));
    }
    return List.of(writer.toDeleteFile());
  }

  private static List<DeleteFile> vectors(Table table, List<Position> positions) throws IOException {
    BaseDVFileWriter writer = new BaseDVFileWriter(files(table, FileFormat.PUFFIN), path -> null);
    try (writer) {
      positions.forEach(p -> writer.delete(p.path(), p.index(), table.spec(), null));
    }
    return writer.result().deleteFiles();
  }

  private static OutputFileFactory files(Table table, FileFormat format) {
    return OutputFileFactory.builderFor(table, 0, 0).format(format).build();
  }
}

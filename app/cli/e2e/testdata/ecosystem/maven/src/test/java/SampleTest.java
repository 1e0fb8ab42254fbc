public class SampleTest {
    @org.junit.Test
    public void doubles() {
        System.out.println("result: " + Sample.twice(21));
        org.junit.Assert.assertEquals(42, Sample.twice(21));
    }
}

export const title: string = "Refunds";

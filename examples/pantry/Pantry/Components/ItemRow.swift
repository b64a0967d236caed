import SwiftUI

struct ItemRow: View {
    let item: Item
    let onEdit: () -> Void

    var body: some View {
        HStack {
            VStack(alignment: .leading) {
                Text(item.name)
                quantityLine
            }
            Spacer()
            editButton
        }
    }

    private var quantityLine: some View {
        Text("Quantity: \(item.quantity)").font(.footnote).foregroundStyle(.secondary)
    }

    private var editButton: some View {
        Button("Edit", action: onEdit).buttonStyle(.bordered)
    }
}
